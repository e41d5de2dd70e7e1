package main

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/samuel/go-zookeeper/zk"
)

// A sleep overshoots, so the end of a hold is spent spinning.
const spin = 200 * time.Microsecond

// workload is a benchmark of the mutex, with a goroutine for each task.
type workload struct {
	freshLocks   int64
	path         string
	fresh        bool
	length, hold time.Duration
	origin       time.Time
}

type cycle struct {
	client                   int
	lock                     int64
	asked, granted, released time.Duration
}

type result struct {
	history []cycle
	err     error
}

func runWorkload(path, arguments string) (string, error) {
	settings := map[string]string{}
	for _, setting := range strings.Fields(arguments) {
		name, value, _ := strings.Cut(setting, "=")
		settings[name] = value
	}
	if settings["recipe"] != "mutex" || settings["nested"] != "0" {
		return "", fmt.Errorf("go-zookeeper has only a mutex, which is not reentrant")
	}
	var err error
	w := workload{path: path, fresh: settings["fresh"] == "1", origin: time.Now()}
	if w.length, err = time.ParseDuration(settings["millis"] + "ms"); err != nil {
		return "", err
	}
	if w.hold, err = time.ParseDuration(settings["hold_micros"] + "us"); err != nil {
		return "", err
	}

	var tasks []func() result
	for client, crowd := range strings.Split(settings["tasks"], ",") {
		client := client
		size, err := strconv.Atoi(crowd)
		if err != nil {
			return "", err
		}
		conn, err := connect(settings["connect"])
		if err != nil {
			return "", err
		}
		defer conn.Close()
		for ; size > 0; size-- {
			tasks = append(tasks, func() result { return w.work(conn, client) })
		}
	}
	return runAll(tasks)
}

func runAll(tasks []func() result) (string, error) {
	finished := make(chan result, len(tasks))
	for _, task := range tasks {
		task := task
		go func() { finished <- task() }()
	}
	var history []cycle
	for range tasks {
		task := <-finished
		if task.err != nil {
			return "", task.err
		}
		history = append(history, task.history...)
	}
	records := make([]string, len(history))
	for i, c := range history {
		records[i] = fmt.Sprintf("%d,%d,0,%d,%d,%d,0", c.client, c.lock, c.asked, c.granted, c.released)
	}
	return strings.Join(records, " "), nil
}

func (w *workload) work(conn *zk.Conn, client int) (done result) {
	for deadline := w.now() + w.length; ; {
		c := cycle{client: client}
		if w.fresh {
			c.lock = atomic.AddInt64(&w.freshLocks, 1) - 1
		}
		lock := zk.NewLock(conn, w.path+"/"+strconv.FormatInt(c.lock, 10), openACL)
		c.asked = w.now()
		done.err = withLock(lock, func() error {
			c.granted = w.now()
			c.released = w.waitUntil(c.granted + w.hold)
			return nil
		})
		done.history = append(done.history, c)
		if done.err != nil || w.now() >= deadline {
			return done
		}
	}
}

func (w *workload) waitUntil(until time.Duration) time.Duration {
	now := w.now()
	for ; now < until; now = w.now() {
		if nap := until - now - spin; nap > 0 {
			// time.Sleep rounds up to a millisecond. An interrupted select only goes round again.
			timeout := syscall.NsecToTimeval(nap.Nanoseconds())
			syscall.Select(0, nil, nil, nil, &timeout)
		}
	}
	return now
}

func (w *workload) now() time.Duration {
	return time.Since(w.origin)
}
