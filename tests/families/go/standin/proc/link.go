// Package proc is the part of the wrapper that both wires share.
package proc

import (
	"bufio"
	"encoding/json"
	"errors"
	"log"
	"os"
	"sync"
	"sync/atomic"
)

type object = map[string]interface{}

type frame struct {
	ID     uint64          `json:"id,omitempty"`
	Method string          `json:"method,omitempty"`
	Params json.RawMessage `json:"params,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
}

// link is the control plane, on stdin and stdout.
type link struct {
	out     *os.File
	lastID  atomic.Uint64
	waiting sync.Map
}

// listen gives each request a goroutine, until stdin closes or a line is over 1 MiB.
func (l *link) listen(handle func(frame)) {
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		var received frame
		if err := json.Unmarshal(lines.Bytes(), &received); err != nil {
			log.Fatalf("not a frame: %v", err)
		}
		if received.Method != "" {
			go handle(received)
		} else if waiter, ok := l.waiting.LoadAndDelete(received.ID); ok {
			waiter.(chan frame) <- received
		}
	}
}

// send needs no lock: os.File makes one Write at a time.
func (l *link) send(sent frame) {
	if err := json.NewEncoder(l.out).Encode(sent); err != nil {
		log.Fatal(err)
	}
}

// Call leaves out the params if they are nil, and ignores the answer's result if result is.
func (l *link) Call(method string, params object, result interface{}) (err error) {
	request, waiter := frame{ID: l.lastID.Add(1), Method: method}, make(chan frame, 1)
	if params != nil {
		if request.Params, err = json.Marshal(params); err != nil {
			return err
		}
	}
	l.waiting.Store(request.ID, waiter)
	l.send(request)
	answer := <-waiter
	if answer.Error != "" {
		return errors.New(answer.Error)
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(answer.Result, result)
}
