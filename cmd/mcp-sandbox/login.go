package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/state"
)

func newLogin() *cobra.Command {
	var inFile, forget bool
	cmd := &cobra.Command{
		Use:   "login e2b",
		Short: "Store your key for E2B's cloud",
		Long: "Check a key with E2B and store it, in the system's keyring where clients can reach that, and else in a private file.\n" +
			"The key is typed, piped in, or taken from E2B_API_KEY. E2B_DOMAIN, E2B_API_URL and E2B_SANDBOX_URL are stored with it.",
		Example:   "  mcp-sandbox login e2b\n  mcp-sandbox login e2b --forget",
		ValidArgs: []string{backend.E2B},
		RunE: action(func(cmd *cobra.Command, args []string) error {
			// A wrong argument is not repeated, since it may well be the key.
			if len(args) != 1 || args[0] != backend.E2B {
				return manage.Invalid(errors.New("login takes one argument, e2b, and asks for the key itself"))
			}
			dir, err := state.Find("")
			if err != nil {
				return err
			}
			if forget {
				had, err := manage.Logout(cmd.Context(), dir, args[0])
				if had {
					stdout(cmd).Line("The E2B key is removed from this machine. It stays valid until you revoke it in E2B's dashboard.")
				} else if err == nil {
					stdout(cmd).Line("No E2B key was stored.")
				}
				return err
			}
			place, err := manage.Login(cmd.Context(), dir, args[0], inFile, func() (string, error) { return readKey(cmd.ErrOrStderr()) })
			if err == nil {
				stdout(cmd).Line("E2B accepts the key. It is stored in %s.", place)
				stdout(cmd).Next("To move a server there: mcp-sandbox sandbox-all NAME --backend e2b")
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&inFile, "file", false, "keep the key in a private file, even if there is a keyring")
	cmd.Flags().BoolVar(&forget, "forget", false, "remove the stored key")
	cmd.MarkFlagsMutuallyExclusive("file", "forget")
	return cmd
}

// readKey returns "" if the key is to come from the environment.
func readKey(prompts io.Writer) (string, error) {
	if stdin := int(os.Stdin.Fd()); term.IsTerminal(stdin) {
		prompt := "E2B API key: "
		if os.Getenv("E2B_API_KEY") != "" {
			prompt = "E2B API key (or Enter for the one in E2B_API_KEY): "
		}
		fmt.Fprint(prompts, prompt)
		defer fmt.Fprintln(prompts)
		key, err := term.ReadPassword(stdin)
		return string(key), err
	}
	lines := bufio.NewScanner(os.Stdin)
	lines.Scan()
	return lines.Text(), lines.Err()
}
