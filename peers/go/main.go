// Command peer is go-zookeeper behind the line protocol that the Rust crate `peers` documents.
package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/samuel/go-zookeeper/zk"
)

var openACL = zk.WorldACL(zk.PermAll)

type peer struct {
	conn      *zk.Conn
	namespace string
	locks     map[string]*zk.Lock
}

func main() {
	zk.DefaultLogger = log.New(io.Discard, "", 0)
	lines := readUntilParentGoes()
	conn, err := connect(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	self := peer{conn, os.Args[2], map[string]*zk.Lock{}}
	fmt.Println("ok ")
	for line := range lines {
		if answer, err := self.run(line); err != nil {
			fmt.Println("error", err)
		} else {
			fmt.Println("ok", answer)
		}
	}
}

// readUntilParentGoes ends the process at the end of input, even while a command blocks.
func readUntilParentGoes() <-chan string {
	lines := make(chan string, 1<<16)
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			lines <- input.Text()
		}
		os.Exit(0)
	}()
	return lines
}

func connect(hosts string) (*zk.Conn, error) {
	conn, events, err := zk.Connect(strings.Split(hosts, ","), time.Minute)
	if err != nil {
		return nil, err
	}
	for patience := time.After(time.Minute); ; {
		select {
		case event := <-events:
			if event.State == zk.StateHasSession {
				return conn, nil
			}
		case <-patience:
			conn.Close()
			return nil, fmt.Errorf("no server answers at %s", hosts)
		}
	}
}

func (p *peer) run(line string) (string, error) {
	family, rest, _ := strings.Cut(line, " ")
	verb, rest, _ := strings.Cut(rest, " ")
	node, rest, _ := strings.Cut(rest, " ")
	switch family + " " + verb {
	case "mutex acquire":
		return "", p.lock(node).Lock()
	case "mutex release":
		return "", p.lock(node).Unlock()
	case "mutex update":
		return "", update(p.lock(node), rest)
	case "workload run":
		return runWorkload(node, rest)
	}
	return "", fmt.Errorf("unknown command: %s %s", family, verb)
}

func (p *peer) lock(node string) *zk.Lock {
	if p.locks[node] == nil {
		p.locks[node] = zk.NewLock(p.conn, path.Join("/", p.namespace, node), openACL)
	}
	return p.locks[node]
}

func update(lock *zk.Lock, arguments string) error {
	count, counter, _ := strings.Cut(arguments, " ")
	times, err := strconv.Atoi(count)
	for ; err == nil && times > 0; times-- {
		err = withLock(lock, func() error { return increment(counter) })
	}
	return err
}

func withLock(lock *zk.Lock, section func() error) error {
	if err := lock.Lock(); err != nil {
		return err
	}
	failure := section()
	if err := lock.Unlock(); err != nil {
		return err
	}
	return failure
}

func increment(counter string) error {
	text, err := os.ReadFile(counter)
	if err != nil {
		return err
	}
	value, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return err
	}
	return os.WriteFile(counter, []byte(strconv.Itoa(value+1)), 0o644)
}
