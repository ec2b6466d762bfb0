package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// Process is a program that the sandbox has started.
type Process struct {
	command *exec.Cmd
	LogFile string
	exited  chan struct{}
}

// Launch starts a program, which ends with the sandbox at the latest.
func (s *Sandbox) Launch(name, program string, args ...string) (*Process, error) {
	command := exec.Command(program, args...) //nolint:noctx // Stop ends it.
	// In a group of its own, Ctrl-C reaches it through Stop, before its API server goes.
	command.Dir, command.SysProcAttr = s.Dir, &syscall.SysProcAttr{Setpgid: true}
	return s.LaunchCommand(name, command)
}

// LaunchCommand is Launch for a command that is set up already.
func (s *Sandbox) LaunchCommand(name string, command *exec.Cmd) (*Process, error) {
	log, err := os.CreateTemp(s.Dir, name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	p := &Process{command: command, LogFile: log.Name(), exited: make(chan struct{})}
	p.command.Stdout, p.command.Stderr = log, log
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.command.Wait()
		close(p.exited)
	}()
	s.onStop(p.Kill)
	return p, nil
}

// PID returns the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Kill ends the process at once.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop asks the process to end, and returns its exit code.
func (p *Process) Stop() int {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(40 * time.Second):
		p.Kill()
	}
	return p.command.ProcessState.ExitCode()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Log returns all that the process has printed.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.LogFile)
	return string(log)
}

var usedPorts sync.Map

// FreeAddress returns a loopback address below the range from which the kernel hands out
// ports, so that no outgoing connection takes it first.
func FreeAddress() string {
	for {
		address := fmt.Sprintf("127.0.0.1:%d", 10000+rand.IntN(20000))
		if _, used := usedPorts.LoadOrStore(address, true); used {
			continue
		}
		if listener, err := listen(address); err == nil && listener.Close() == nil {
			return address
		}
	}
}

func listen(address string) (net.Listener, error) {
	return (&net.ListenConfig{}).Listen(context.Background(), "tcp", address)
}

// Await calls check until it returns nil, and otherwise returns its last complaint.
func Await(ctx context.Context, timeout time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 300*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		case <-time.After(pause):
		}
	}
}

// Fetch returns the body of a URL that answers 200.
func Fetch(ctx context.Context, web *http.Client, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := web.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s", url, response.Status)
	}
	return string(body), err
}

// Interruptible returns a context that ends when the program is asked to, so that it can stop its sandbox.
func Interruptible() (context.Context, context.CancelFunc) {
	// `make demo | head` must not end it before that. A closed socket sends this signal too, so it is only caught.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}
