package main

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

func newUninstall() *cobra.Command {
	var yes, purge bool
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Restore every config, then remove sandboxes, packages and autostart",
		Long: "Give every entry its own command back. Once none needs mcp-sandbox, remove the login item, the sandboxes,\n" +
			"the installed packages, the logs and stored keys. Servers' data, policies, settings and backups stay, unless --purge.\n" +
			"The program itself is left for you, or your package manager, to remove.",
		Example: "  mcp-sandbox uninstall\n  mcp-sandbox uninstall --purge --yes",
		Args:    cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir state.Dir, _ []string) error {
			question := "Take every server out of its sandbox, and remove what mcp-sandbox has installed?"
			if purge {
				question = "Take every server out of its sandbox, and delete " + dir.Root + ", with servers' data and your configs' backups?"
			}
			if !yes && !agrees(cmd, question) {
				return hint.With(errors.New("nothing was changed"), "answer y, or pass --yes")
			}
			self, _ := os.Executable()
			result, err := manage.Uninstall(cmd.Context(), dir, purge)
			p := newConfigPrinter(cmd, dir)
			if result.Undone != nil {
				p.undo(result.Undone, false)
			}
			if err == nil {
				p.uninstalled(result, dir, self)
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&purge, "purge", false, "also delete servers' data, policies, settings and backups")
	return cmd
}

func (p configPrinter) uninstalled(result manage.Uninstalled, dir state.Dir, self string) {
	p.Gap()
	p.line("Removed: the login item, the sandboxes, installed packages, logs and stored keys. Pulled images stay in your engine.")
	if len(result.Kept) > 0 {
		p.line("Kept in %s: %s. To delete these too: mcp-sandbox uninstall --purge", p.short(dir.Root), strings.Join(result.Kept, ", "))
	}
	if len(result.Connected) > 0 {
		p.line("Some clients are still open, so the kill switch stays on. Restart them, then run this again to clear it.")
	}
	if _, err := os.Stat(self); err == nil {
		p.line("Last, remove %s and the tray beside it, or the package that they came in.", p.short(self))
	}
}
