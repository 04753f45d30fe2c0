package view

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/rocspm/rocspm/internal/base/crash"
)

// openBrowser shows an address on this machine's desktop, if there is one. Other users can read a command
// line, so the browser gets a private file that leads to the address. forget removes that.
func openBrowser(url string) (forget func(), err error) {
	forget = func() {}
	if os.Getenv("SSH_CONNECTION") != "" || os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
		return forget, nil
	}
	file, err := os.CreateTemp("", "rocspm-view-*.html")
	if err != nil {
		return forget, err
	}
	forget = func() { _ = os.Remove(file.Name()) }
	_, err = fmt.Fprintf(file, `<meta http-equiv="refresh" content="0; url=%s">`, url)
	if err := errors.Join(err, file.Close()); err != nil {
		return forget, err
	}
	opener := exec.Command("xdg-open", file.Name())
	opener.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C is not for the browser
	if err := opener.Start(); err != nil {
		return forget, err
	}
	go func() {
		defer crash.Guard()
		_ = opener.Wait() // the address has been printed
	}()
	return forget, nil
}
