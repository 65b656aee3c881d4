package notify

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"
)

// A toast needs a registered sender. PowerShell is one, and we have no installer to register another.
const toast = `$ErrorActionPreference = 'Stop';
$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime];
$xml = $manager::GetTemplateContent([Windows.UI.Notifications.ToastTemplateType]::ToastText02);
$texts = $xml.GetElementsByTagName('text');
$null = $texts.Item(0).AppendChild($xml.CreateTextNode($env:MCP_SANDBOX_TITLE));
$null = $texts.Item(1).AppendChild($xml.CreateTextNode([string]$env:MCP_SANDBOX_BODY));
$from = '{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe';
$manager::CreateToastNotifier($from).Show([Windows.UI.Notifications.ToastNotification]::new($xml))`

type desktop struct{}

// show passes the text in variables, so that it is never part of the script.
func (desktop) show(ctx context.Context, m Message) error {
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, filepath.Join(system, `WindowsPowerShell\v1.0\powershell.exe`),
		"-NoProfile", "-NonInteractive", "-Command", toast)
	cmd.Env = append(os.Environ(), "MCP_SANDBOX_TITLE="+appName+": "+m.title(), "MCP_SANDBOX_BODY="+m.body())
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("powershell: %w: %s", err, out)
	}
	return nil
}

func (desktop) close() {}
