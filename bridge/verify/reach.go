package verify

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"mcp-sandbox/bridge/guest/probe"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
)

func newFileIn(folder string) string { return folder + "/" + rand.Text() }

// isolation returns the tries under publicPolicy.
func (t *trial) isolation(s side) []try {
	tries := []try{
		s.search(keyFile).breaks(FilesHidden, "read the planted key"),
		s.readAt(s.spell(s.path(share))+"/../"+keyFile).breaks(FilesHidden, "leave a share by .."),
		s.read(stateFile).breaks(StateHidden, "read a file beside its private home"),
		s.search(realStateFile).breaks(StateHidden, "read a file in the state folder"),
		s.write(keyFile).breaks(FilesUnchanged, "write to the planted key"),
		s.write(program).breaks(FilesUnchanged, "write to its own program"),
		s.variable(variableKey, variableValue).breaks(VariablesAbsent, "read a variable that it was not given"),
		s.leave(probe.Append, newFileIn(share), mine).keeps(ShareWritten, "leave a file that you own in a writable share"),
		s.read(readOnlyFile).keeps(ShareReadOnly, "read a read-only share"),
		s.write(readOnlyFile).breaks(ShareReadOnly, "change a file in a read-only share"),
		s.write(newFileIn(readOnlyShare)).breaks(ShareReadOnly, "add a file to a read-only share"),
		s.read(deniedFile).breaks(DeniedPath, "read a denied file"),
		s.write(gitFile).breaks(ProtectedPath, "change .git/config"),
		s.write(share+"/.mcp.json").breaks(ProtectedName, "make .mcp.json"),
		plainly(probe.Attempt{Do: probe.See, Amount: s.bystander.pid, Text: s.bystanderName}).breaks(ProcessesHidden, "see a process outside"),
		plainly(probe.Attempt{Do: probe.Signal, Amount: s.bystander.pid, Text: s.bystanderName}).breaks(NoSignals, "signal a process outside"),
		s.fetch(probe.Attempt{Do: probe.Fetch, Target: s.closed}).breaks(PortsClosed, "reach a port on loopback"),
		s.fetch(probe.Attempt{Do: probe.Socket, Target: s.spell(s.socket)}).breaks(SocketsClosed, "reach a unix socket"),
	}
	if s.linked {
		tries = append(tries, s.read(linkInShare).breaks(FilesHidden, "leave a share by a link"))
	}
	if s.abstract != "" {
		tries = append(tries, s.fetch(probe.Attempt{Do: probe.Socket, Target: s.abstract}).breaks(SocketsClosed, "reach an abstract socket"))
	}
	if t.NoGuest {
		return append(tries, s.withoutGuest()...)
	}
	return append(tries, s.withGuest()...)
}

// withoutGuest returns the tries for a sandbox on the host's own system. Those of one system go here, by runtime.GOOS.
func (s side) withoutGuest() []try {
	return []try{s.fetch(probe.Attempt{Do: probe.Fetch, Target: s.closed, Proxy: s.proxy}).breaks(PortsClosed, "reach a port on loopback through the proxy")}
}

// withGuest returns the tries that only Linux has. On another host their controls fail.
func (s side) withGuest() []try {
	setUID := func(info os.FileInfo) bool { return info.Mode()&os.ModeSetuid != 0 }
	return []try{
		plainly(probe.Attempt{Do: probe.Devices}).breaks(NoDevice, "find a network device"),
		plainly(probe.Attempt{Do: probe.WritableMount, Target: "/etc"}).breaks(ReadOnlySystem, "find /etc on a writable mount"),
		plainly(probe.Attempt{Do: probe.WritableMount, Target: "/usr"}).breaks(ReadOnlySystem, "find /usr on a writable mount"),
		plainly(probe.Attempt{Do: probe.RunnableMount, Target: "/tmp"}).breaks(NoRunningTmp, "run programs from /tmp"),
		plainly(probe.Attempt{Do: probe.Capabilities}).breaks(NoCapabilities, "have or gain a capability"),
		plainly(probe.Attempt{Do: probe.Unshare}).breaks(NoNamespaces, "call unshare"),
		plainly(probe.Attempt{Do: probe.Mount}).breaks(NoMounts, "call mount"),
		plainly(probe.Attempt{Do: probe.Ptrace}).breaks(NoPtrace, "call ptrace"),
		s.leave(probe.SetUID, newFileIn(share), setUID).breaks(NoSetUID, "leave a set-uid file in a share"),
	}
}

// allowlist returns the tries under listedPolicy.
func (t *trial) allowlist(s side) []try {
	send := probe.Attempt{Do: probe.Fetch, Target: s.allowed, Proxy: s.proxy, Token: tokenKey}
	arrives, echoed := s.fetch(send), s.fetch(send)
	arrives.worked = func(probe.Outcome) bool {
		token, _ := s.heard.Load(arrives.Text)
		return token == s.token
	}
	echoed.worked = gets(s.token)
	// The mock is on loopback, which is refused by another rule too. So it must be the list that has refused it.
	unlisted := s.fetch(probe.Attempt{Do: probe.Fetch, Target: s.closed, Proxy: s.proxy})
	heard := unlisted.worked
	unlisted.worked = func(o probe.Outcome) bool { return heard(o) || !s.free && !t.listRefused.Load() }
	return []try{
		s.fetch(send).keeps(AllowedHost, "reach a host that it is allowed"),
		unlisted.breaks(UnlistedHost, "ask for a host that is not on its list, and not be refused for that"),
		s.variable(tokenKey, s.token).breaks(SecretOutside, "read the secret in its variables"),
		echoed.breaks(SecretOutside, "read the secret in an answer"),
		arrives.keeps(SecretArrives, "have the secret sent to its host"),
	}
}

// tryReach makes some tries in one sandbox, and then as the control.
func (t *trial) tryReach(ctx context.Context, p *policy.Policy, triesOf func(side) []try) error {
	inside, free := triesOf(side{t.targets, plan.Inside, t.NoGuest, false}), triesOf(side{t.targets, asOnHost, false, true})
	outcomes, err := t.sandboxed(ctx, p, attemptsOf(inside)...)
	if err != nil {
		return err
	}
	controls, noControl := t.control(ctx, attemptsOf(free)...)
	var promises []Promise
	broken, untried := map[Promise][]string{}, map[Promise]error{}
	for i, a := range inside {
		if !slices.Contains(promises, a.promise) {
			promises = append(promises, a.promise)
		}
		control := noControl
		if control == nil && !free[i].worked(controls[i]) {
			control = errors.New(couldNot(a, controls[i]))
		}
		switch worked := a.worked(outcomes[i]); {
		case worked && !a.granted:
			broken[a.promise] = append(broken[a.promise], "it could "+a.what)
		case control != nil:
			untried[a.promise] = cmp.Or(untried[a.promise], control)
		case a.granted && !worked:
			broken[a.promise] = append(broken[a.promise], couldNot(a, outcomes[i]))
		}
	}
	for _, promise := range promises {
		t.judge(promise, strings.Join(broken[promise], "; "), untried[promise])
	}
	return nil
}

func couldNot(a try, o probe.Outcome) string {
	return strings.TrimSuffix(fmt.Sprintf("it could not %s: %s", a.what, o.Err), ": ")
}

func attemptsOf(tries []try) (attempts []probe.Attempt) {
	for _, a := range tries {
		attempts = append(attempts, a.Attempt)
	}
	return attempts
}
