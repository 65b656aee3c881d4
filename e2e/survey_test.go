//go:build linux && survey

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-sandbox/bridge/policy/catalog"
	"mcp-sandbox/e2e/rig"
)

// surveyed is a popular server that the catalog does not know. $HOME and $PROJECT are filled in.
type surveyed struct {
	realServer
	desktop bool // Claude Desktop starts it, with no project. Otherwise Claude Code does, in the repository ~/code/shop.
	chatty  bool // it prints lines that are no messages, which most clients skip and the Go SDK does not
	waits   bool // its call stays open until the user has run the command
	moves   bool // it runs a program or a library that the image lacks, so on container it first takes the offered move
	// meanwhile plays what else the user does before the call, such as a click in a browser.
	meanwhile func(*trial)
	// stores is a call from the days before the sandbox, whose data the server must find again.
	stores toolCall
	// makes is a pattern for the files of the project that hold what the call should give, in place of its answer.
	makes string
	// needs is "" if it works with no editing, oneYes, or the flags of the one command that show offers for it.
	needs string
}

var surveyBackend = flag.String("survey-backend", string(rig.Native), "where the survey's servers run")

type toolCall struct{ tool, input string }

const (
	oneYes        = "a yes"
	surveyProject = "code/shop"
	surveyImage   = "127.0.0.1:5055/survey:test"
)

// TestSurvey makes the figures of docs/catalog.md. Each server is first used with no sandbox, as its user would have.
func TestSurvey(t *testing.T) {
	for sample, servers := range map[string][]surveyed{"1": firstSample(), "2": secondSample(), "3": thirdSample(), "browsers": browserServers()} {
		for _, server := range servers {
			t.Run(sample+"/"+server.name, func(t *testing.T) {
				if t.Parallel(); sample == "browsers" && *surveyBackend != string(rig.Native) {
					t.Skip("the image has no browser")
				}
				if _, known := catalog.Find(server.program()); known {
					t.Fatal("it has a row in the catalog")
				}
				s := newSurvey(t, server)
				s.store()
				s.tryBare()
				s.inProject("sh", "-c", "git clean -fdq && git checkout -q .")
				s.sandbox()
				if server.moves && s.home.Backend == rig.Container {
					s.move()
				}
				s.checkNeeds()
			})
		}
	}
}

type survey struct {
	*trial
	server surveyed
	config string
}

func newSurvey(t *testing.T, server surveyed) survey {
	before := server.before
	server.before = nil
	s := survey{newTrial(t, server.realServer, rig.Backend(*surveyBackend)), server, claudeCodeConfig}
	if server.desktop {
		s.config = claudeConfig
	}
	h := s.home
	h.MustRun("config", "set", "images.node", surveyImage)
	h.Env = append(h.Env, "NODE_EXTRA_CA_CERTS="+rig.VendorCA(), "SSL_CERT_FILE="+rig.VendorCA(),
		"PATH="+h.Path(".local/bin")+":"+filepath.Dir(rig.Runtime(t, "node"))+":/usr/bin:/bin")
	h.Write(".gitconfig", "[user]\nname = Zoë Cook\nemail = zoe@recipes.test\n")
	for name, text := range map[string]string{
		"package.json": `{"name":"shop","type":"module"}`, ".gitignore": ".env\nnode_modules\n", ".env": "SHOP_KEY=made-up\n",
	} {
		s.inShop(name, text)
	}
	s.inProject("git", "init", "-q")
	if before != nil {
		before(s.trial)
	}
	s.inProject("sh", "-c", "git add -A && git commit -qm opening")
	config, err := json.Marshal(jsonConfig{map[string]jsonEntry{s.name: {s.command[0], s.command[1:], s.env}}})
	succeed(t, err)
	h.Write(s.config, s.fill(string(config)))
	return s
}

func (c *trial) fill(text string) string {
	return strings.NewReplacer("$PROJECT", c.home.Path(surveyProject), "$HOME", c.home.Dir, "PROOF", compatProof).Replace(text)
}

func (c *trial) inShop(name, text string) string {
	return c.home.Write(filepath.Join(surveyProject, name), c.fill(text))
}

// onPath returns a command that is looked up on the home's PATH.
func (c *trial) onPath(command ...string) *exec.Cmd {
	return c.home.Command("/usr/bin/env", command...)
}

func (c *trial) inProject(command ...string) {
	c.Helper()
	cmd := c.onPath(command...)
	cmd.Dir = c.home.Path(surveyProject)
	finish(c, c.home, cmd)
}

func (s survey) entry() jsonEntry { return readEntries(s, s.home, s.config)[s.name] }

// store makes the server's earlier call, if it has one. Any answer will do.
func (s survey) store() {
	if earlier := *s.trial; s.server.stores.tool != "" {
		earlier.tool, earlier.input, earlier.want = s.server.stores.tool, s.server.stores.input, " "
		s.trial = &earlier
		s.tryBare()
	}
}

// tryBare also ends what the server has left running, which would keep its ports.
func (s survey) tryBare() {
	scene := s.home.Processes()
	if err := s.try(0); err != nil {
		s.Fatalf("with no sandbox: %v", err)
	}
	for _, p := range s.home.Processes() {
		if !slices.ContainsFunc(scene, func(old rig.Process) bool { return old.PID == p.PID || old.PID == p.Parent }) {
			_ = syscall.Kill(p.PID, syscall.SIGKILL)
		}
	}
}

func (s survey) move() {
	offer := "mcp-sandbox sandbox-all --backend native " + s.name
	if err := s.try(0); err == nil || !strings.Contains(err.Error(), "refused this machine's") {
		s.Fatalf("the client was not told what the image lacks: %v", err)
	}
	if !strings.Contains(s.home.MustRun("show", s.name), offer+"\n") {
		s.Fatalf("%s is not offered", offer)
	}
	s.sandbox(strings.Fields(offer)[2:]...)
}

func (s survey) sandbox(flags ...string) {
	run := s.home.Start(s.home.Command(s.home.CLI, append([]string{"sandbox-all"}, flags...)...))
	<-run.Done() // the largest installs outlast the rig's patience on a loaded machine
	s.Logf("sandbox-all: %v", run.Wait())
	if s.entry().Command != s.home.CLI {
		s.Fatal("it was left unsandboxed")
	}
}

func (s survey) checkNeeds() {
	offer := "mcp-sandbox allow " + s.name + " " + s.fill(s.server.needs)
	switch {
	case s.server.needs == "":
		succeed(s, s.try(0))
	case s.server.needs == oneYes:
		succeed(s, s.try(1))
	case s.server.waits:
		user := s.home.Start(s.onPath("sh", "-c", `until mcp-sandbox show "$0" | grep -qF -- "$1"; do sleep 1; done; $1 --yes`, s.name, offer))
		succeed(s, s.try(0))
		if got := user.Wait(); got.Code != 0 {
			s.Fatal(got)
		}
	default:
		if err := s.try(0); err == nil {
			s.Fatal("it works with no editing")
		} else if s.Log(err); !strings.Contains(err.Error(), "refused") {
			s.Fatal("the client was not told of a refusal")
		}
		if shown := s.home.MustRun("show", s.name); !strings.Contains(shown, offer+"\n") {
			s.Fatalf("%s is not offered", offer)
		}
		s.home.MustRun(append(strings.Fields(offer)[1:], "--yes")...)
		succeed(s, s.try(0))
	}
}

// try starts the server as its client would and makes the call. The user says yes to so many questions, and no to any others.
// After a failure in which a yes was left over, the call is made again, since some questions come with the next one.
func (s survey) try(yeses int32) error {
	var asked atomic.Int32
	sdk := mcp.NewClient(&mcp.Implementation{Name: "survey", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			if s.Logf("asked: %s", r.Params.Message); asked.Add(1) > yeses {
				return &mcp.ElicitResult{Action: "cancel"}, nil
			}
			return choosing("Allow"), nil
		},
	})
	entry := s.entry()
	cmd := jsonEntry{"/usr/bin/env", slices.Concat([]string{entry.Command}, entry.Args), entry.Env}.command(s.home)
	if s.server.chatty && entry.Command != s.home.CLI {
		cmd.Args = slices.Insert(cmd.Args, 1, "sh", "-c", `"$@" | grep --line-buffered '^{'`, "sh")
	}
	if !s.server.desktop {
		cmd.Dir = s.home.Path(surveyProject)
		sdk.AddRoots(&mcp.Root{URI: "file://" + cmd.Dir}) //nolint:staticcheck // roots are deprecated, and still in use
	}
	var err error
	if s.client, err = s.home.TryConnect(cmd, sdk, &mcp.ClientSessionOptions{ProtocolVersion: legacyMCP}); err == nil {
		defer s.client.Close()
		s.client.Tools()
		if err = s.callOnce(); err != nil && asked.Load() < yeses {
			s.Log(err)
			err = s.callOnce()
		}
	}
	if err == nil && asked.Load() < yeses {
		return errors.New("it works with no question")
	} else if err != nil {
		for _, r := range s.mock.Requests() {
			s.Log(r.Method, r.Host, r.URL)
		}
		s.Logf("stderr:\n%s\n%s", s.client.Stderr, s.home.Run("show", s.name).Stdout)
	}
	return err
}

func (s survey) callOnce() error {
	if s.server.meanwhile != nil {
		s.server.meanwhile(s.trial)
	}
	answer, err := s.client.Call(s.tool, json.RawMessage(s.fill(s.input)))
	seen := answer
	if s.server.makes != "" {
		seen = s.home.Start(s.onPath("sh", "-c", `find $0 -print -type f -exec cat {} +`, filepath.Join(surveyProject, s.server.makes))).Wait().Stdout
	}
	if want := cmp.Or(s.want, compatProof); err == nil && !strings.Contains(seen, want) {
		return fmt.Errorf("no %q in %s: %s", want, cmp.Or(s.server.makes, "the answer"), answer)
	} else if _, note, found := strings.Cut(answer, "mcp-sandbox:"); found {
		s.Logf("the answer has the note:%s", note)
	}
	return err
}
