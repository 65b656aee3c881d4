//go:build linux

package rig

import (
	"os"
	"os/user"
	"strconv"
	"syscall"
	"testing"
)

// User owns a scratch home and runs its commands.
type User struct {
	Name     string
	UID, GID int
}

// Self returns the user who runs the tests.
func Self() User {
	self := User{Name: strconv.Itoa(os.Getuid()), UID: os.Getuid(), GID: os.Getgid()}
	if account, err := user.LookupId(self.Name); err == nil {
		self.Name = account.Username
	}
	return self
}

// Ordinary returns a user who is not root: the test account, or whoever runs the tests.
func Ordinary(t testing.TB) User {
	t.Helper()
	if os.Getuid() != 0 {
		return Self()
	}
	account, err := user.Lookup(ordinaryUser)
	if err != nil {
		Missing(t, "the user "+ordinaryUser)
	}
	uid, err := strconv.Atoi(account.Uid)
	check(t, err)
	gid, err := strconv.Atoi(account.Gid)
	check(t, err)
	return User{account.Username, uid, gid}
}

// EachUser runs test as the subtests "root" and "ordinary".
func EachUser(t *testing.T, test func(*testing.T, User)) {
	t.Run("root", func(t *testing.T) {
		if os.Getuid() != 0 {
			Missing(t, "root")
		}
		test(t, Self())
	})
	t.Run("ordinary", func(t *testing.T) { test(t, Ordinary(t)) })
}

func (u User) credential() *syscall.Credential {
	if u.UID == os.Getuid() {
		return nil
	}
	return &syscall.Credential{Uid: uint32(u.UID), Gid: uint32(u.GID)}
}
