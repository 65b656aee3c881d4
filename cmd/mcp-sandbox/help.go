package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mcp-sandbox/internal/screen"
)

// fitHelp has a terminal get help that fits it. A pipe gets cobra's own.
func fitHelp(root *cobra.Command) {
	whole := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if s := stdout(cmd); s.Terminal() {
			printHelp(s, cmd)
		} else {
			whole(cmd, args)
		}
	})
}

func printHelp(s screen.Screen, cmd *cobra.Command) {
	for paragraph := range strings.SplitSeq(strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+".")), "\n\n") {
		if s.Gap(); strings.HasPrefix(paragraph, "\t") {
			printExamples(s, paragraph)
		} else {
			s.Line("%s", strings.ReplaceAll(paragraph, "\n", " "))
		}
	}
	s.Heading("Usage:")
	if cmd.HasAvailableSubCommands() {
		s.Indent(2).Copy(cmd.CommandPath() + " COMMAND")
	} else {
		s.Indent(2).Copy(cmd.UseLine())
	}
	if cmd.Example != "" {
		s.Heading("Examples:")
		printExamples(s, cmd.Example)
	}
	for _, group := range append(slices.Clone(cmd.Groups()), &cobra.Group{Title: "Commands:"}) {
		commands := slices.DeleteFunc(slices.Clone(cmd.Commands()), func(c *cobra.Command) bool { return c.GroupID != group.ID || !c.IsAvailableCommand() })
		if len(commands) > 0 {
			s.Heading("%s", group.Title)
		}
		for _, c := range commands {
			s.Indent(2).Label(c.Name(), c.NamePadding()+2).Line("%s", c.Short)
		}
	}
	s.Heading("Flags:")
	flags := s.Indent(2).Table("FLAG", "USAGE").Headless()
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "false", "[]", "0", "0s"}, f.DefValue) {
			usage += " (default " + f.DefValue + ")"
		}
		if !f.Hidden {
			flags.Add(screen.Plain, name, usage)
		}
	})
	if flags.Flush(); cmd.HasAvailableSubCommands() {
		s.Gap()
		s.Next("For more on one: " + cmd.CommandPath() + " COMMAND --help")
	}
}

func printExamples(s screen.Screen, text string) {
	for line := range strings.Lines(text) {
		s.Indent(2).Copy(strings.TrimSpace(line))
	}
}
