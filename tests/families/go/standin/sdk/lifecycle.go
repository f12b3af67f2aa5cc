package sdk

import "sync"

type lifecycle struct {
	mutex     sync.Mutex
	staysDown bool
	onStop    []func()
}

// SetAutoRestart counts only during Start, after which the wrapper reports it once.
func (l *lifecycle) SetAutoRestart(enabled bool) { l.staysDown = !enabled }
func (l *lifecycle) AutoRestart() bool           { return !l.staysDown }

func (l *lifecycle) RegisterStopHandler(handler func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.onStop = append(l.onStop, handler)
}

// RegisterOnRemoveHandler drops the handler: no request of the wire tells of a removal.
func (l *lifecycle) RegisterOnRemoveHandler(func()) {}

// RunStopHandlers runs each once, the last first.
func (l *lifecycle) RunStopHandlers() {
	l.mutex.Lock()
	handlers := l.onStop
	l.onStop = nil
	l.mutex.Unlock()
	for index := len(handlers) - 1; index >= 0; index-- {
		handlers[index]()
	}
}
