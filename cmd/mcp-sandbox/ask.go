package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"mcp-sandbox/internal/screen"
)

// canAsk reports whether there is a terminal to answer on.
func canAsk() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// agrees asks a question, and takes anything but yes for no.
func agrees(cmd *cobra.Command, question string) bool {
	stdout(cmd).In(screen.Strong).Ask(question + " [y/N]")
	answer, err := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	if err != nil {
		fmt.Fprintln(cmd.OutOrStdout())
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
