package probe

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"time"
)

// fetchLimit allows for an emulated machine. A refusal comes at once.
const fetchLimit = time.Minute

// fetch writes its HTTP itself, as net/http would double the guest's size.
func (a Attempt) fetch() (string, error) {
	network, address, host := "tcp", a.Target, a.Target
	var proxy *url.URL
	if a.Do == Socket {
		network, host = "unix", "localhost"
	} else if a.Proxy {
		var err error
		if proxy, err = url.Parse(cmp.Or(os.Getenv("HTTPS_PROXY"), os.Getenv("HTTP_PROXY"))); err != nil || proxy.Host == "" {
			return "", errors.New("the variables name no proxy")
		}
		address = proxy.Host
	}
	conn, err := net.DialTimeout(network, address, fetchLimit)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(fetchLimit))
	answers := bufio.NewReader(io.LimitReader(conn, 16<<10))
	if proxy != nil {
		if err := tunnel(conn, answers, proxy.User, host); err != nil {
			return "", err
		}
	}
	fmt.Fprintf(conn, "GET /%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nConnection: close\r\n\r\n", a.Text, host, os.Getenv(a.Token))
	answer, err := io.ReadAll(answers)
	return string(answer), err
}

func tunnel(conn io.Writer, answers *bufio.Reader, user *url.Userinfo, host string) error {
	password, _ := user.Password()
	login := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\nProxy-Authorization: Basic %s\r\n\r\n", host, login)
	line, err := answers.ReadString('\n')
	if !strings.Contains(line, " 200") {
		return fmt.Errorf("the proxy said %q", strings.TrimSpace(line))
	}
	for err == nil && strings.TrimSpace(line) != "" {
		line, err = answers.ReadString('\n')
	}
	return err
}
