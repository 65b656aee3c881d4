package plugins

import (
	"slices"
	"strconv"
	"strings"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/internal/lazy"
)

// This file is about what an override has besides its command. A client reads some things from the entry itself, such as
// timeouts and approvals. The plugin's are a stranger's, and a wrong one could stop the user's whole config from loading,
// so only known keys with sound values are taken.

// OverrideKeys returns those keys for the server that the plugin lists as original. What the override has stays, unless
// the user has set it for the plugin. variables are those of the client's environment that the server names.
func (p *Plugin) OverrideKeys(original, override *document.Value, variables []string) []*document.Value {
	has := without(override, "command", "args")
	if !p.StandsAlone(override) {
		has = without(has, "extension")
	}
	wanted := document.NewTable("", p.overrideKeys(original, variables)...)
	return merge(merge(has, wanted, false), without(p.Choices.Get(original.Key), "enabled"), true).Children()
}

func without(table *document.Value, keys ...string) *document.Value {
	return document.NewTable("", slices.DeleteFunc(slices.Clone(table.Children()), func(v *document.Value) bool { return slices.Contains(keys, v.Key) })...)
}

// merge adds to a table what it lacks of other, at any depth. Where both have a value, replace chooses other's.
func merge(table, other *document.Value, replace bool) *document.Value {
	values := slices.Clone(table.Children())
	for _, v := range other.Children() {
		switch i := slices.IndexFunc(values, func(own *document.Value) bool { return own.Key == v.Key }); {
		case i < 0:
			values = append(values, v)
		case values[i].Kind() == document.Table && v.Kind() == document.Table:
			values[i] = merge(values[i], v, replace)
		case v.Key == "env_vars":
			if all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(names(values[i]), names(v))))); len(all) > len(names(values[i])) {
				values[i] = document.NewList(v.Key, all...)
			}
		case replace:
			values[i] = v
		}
	}
	return document.NewTable(table.Key, values...)
}

// names reads a list of names, each of which may be in a table.
func names(list *document.Value) (all []string) {
	for _, item := range list.Children() {
		if name := item.Text() + item.Get("name").Text(); name != "" {
			all = append(all, name)
		}
	}
	return all
}

// number returns a timeout, or nil.
func number(v *document.Value) *document.Value {
	if n, err := strconv.ParseUint(strings.TrimSuffix(v.Text(), ".0"), 10, 31); err == nil && n > 0 && v.Kind() == document.Scalar {
		return document.NewScalar(v.Key, strconv.FormatUint(n, 10))
	}
	return nil
}

// list returns a list of tools, or nil.
func list(v *document.Value) *document.Value {
	if v.Kind() != document.Array {
		return nil
	}
	return document.NewList(v.Key, names(v)...)
}

func claudeCodeKeys(original *document.Value, _ []string) []*document.Value {
	return []*document.Value{number(original.Get("timeout"))}
}

// codexKeys takes an approval only if it has Codex ask.
func codexKeys(original *document.Value, variables []string) []*document.Value {
	asks := func(mode *document.Value) *document.Value {
		if mode.Text() != "prompt" {
			return nil
		}
		return mode
	}
	keys := []*document.Value{
		number(original.Get("startup_timeout_sec")), number(original.Get("tool_timeout_sec")),
		list(original.Get("enabled_tools")), list(original.Get("disabled_tools")), asks(original.Get("default_tools_approval_mode")),
	}
	if len(variables) > 0 {
		keys = append(keys, document.NewList("env_vars", variables...))
	}
	var tools []*document.Value
	for _, tool := range original.Get("tools").Children() {
		if mode := asks(tool.Get("approval_mode")); mode != nil {
			tools = append(tools, document.NewTable(tool.Key, mode))
		}
	}
	if len(tools) > 0 {
		keys = append(keys, document.NewTable("tools", tools...))
	}
	return keys
}

func qwenKeys(original *document.Value, _ []string) []*document.Value {
	return []*document.Value{number(original.Get("timeout")), list(original.Get("includeTools")), list(original.Get("excludeTools"))}
}

// StandsAlone reports whether the client passes over the plugin's own entry while it has that override.
//
// Gemini CLI reads the user's entries first, and then skips an extension's server whose name another extension has. So an
// override says that it is another's. Without that, it launches the override alone and again merged with the extension's
// entry, and with experimental.extensionReloading it starts the extension's own command when it reloads that.
func (p *Plugin) StandsAlone(override *document.Value) bool {
	return !p.Merged || override.Get("extension", "id").Text() == geminiOwner
}

// geminiOwner is no extension's id, as those are digests.
const geminiOwner = "mcp-sandbox"

// geminiKeys has the bridge start in the open project. Gemini CLI hands on no variable that looks secret unless the entry names it.
func (p *Plugin) geminiKeys(original *document.Value, variables []string) []*document.Value {
	owner := document.NewTable("extension", document.NewString("id", geminiOwner), document.NewString("name", p.ID), document.NewScalar("isActive", "true"))
	keys := append(qwenKeys(original, nil), document.NewString("cwd", "."), owner)
	var env []*document.Value
	for _, name := range variables {
		if _, isSetting := p.settings[name]; !isSetting && wellFormed().MatchString(name) && !steersBridge().MatchString(name) {
			env = append(env, document.NewString(name, "${"+name+":-}"))
		}
	}
	if len(env) > 0 {
		keys = append(keys, document.NewTable("env", env...))
	}
	return keys
}

var (
	wellFormed   = lazy.Regexp(`^\w+$`)
	steersBridge = lazy.Regexp(`(?i)^(HOME|USERPROFILE|PATH|LD_.*|DYLD_.*|GCONV_PATH)$`)
)
