// Package sdk is what a plugin sees of the kernel.
package sdk

import (
	"sync"

	"gitcode.com/JianFeeeee/homeagent-sdk/meta"
)

var SDKVersion = meta.Version

type object = map[string]interface{}

// What an output channel can carry.
const (
	CapText = 1 << iota
	CapFile
	CapImage
	CapAudio
	CapStructured
)

type Plugin interface {
	Name() string
	Start(*PluginSDK) error
	Stop() error
}

type ToolHandler func(map[string]interface{}) (interface{}, error)

type ToolDef struct {
	Name          string                 `json:"name"`
	Plugin        string                 `json:"plugin,omitempty"`
	Description   string                 `json:"description"`
	Parameters    map[string]interface{} `json:"parameters"`
	NoMemory      bool                   `json:"no_memory,omitempty"`
	Cleaner       func(string) string    `json:"-"`
	ContextPolicy string                 `json:"context_policy,omitempty"`
}

type ChannelDef struct {
	NoMemory      bool                `json:"no_memory,omitempty"`
	Cleaner       func(string) string `json:"-"`
	ContextPolicy string              `json:"context_policy,omitempty"`
}

// Kernel is how the wrapper carries requests to the kernel.
type Kernel interface {
	Call(method string, params map[string]interface{}, result interface{}) error
	Inject(method, source, channel, text string, options InjectOptions) (reply string)
}

type PluginSDK struct {
	name     string
	kernel   Kernel
	handlers sync.Map
	lifecycle
}

// New and Handler are for the wrapper.
func New(name string, kernel Kernel) *PluginSDK { return &PluginSDK{name: name, kernel: kernel} }

func (s *PluginSDK) Handler(kind, name string) interface{} {
	found, _ := s.handlers.Load(kind + " " + name)
	return found
}

func (s *PluginSDK) PluginName() string { return s.name }

func (s *PluginSDK) RegisterTool(name string, def ToolDef, h ToolHandler) error {
	if def.Plugin == "" {
		def.Plugin = s.name
	}
	s.handlers.Store("tool "+name, h)
	return s.register("tool", name, def.Cleaner, object{"def": def})
}

func (s *PluginSDK) RegisterOutputChannel(name string, caps int, desc string, def ChannelDef, h ToolHandler) error {
	s.handlers.Store("output "+name, h)
	params := object{"caps": caps, "desc": desc, "def": object{"NoMemory": def.NoMemory}}
	return s.register("output", name, def.Cleaner, params)
}

func (s *PluginSDK) RegisterInputChannel(name string, def ChannelDef) error {
	return s.register("input", name, def.Cleaner, object{"def": def})
}

func (s *PluginSDK) register(kind, name string, cleaner func(string) string, params object) error {
	if cleaner != nil {
		s.handlers.Store(kind+" cleaner "+name, cleaner)
	}
	params["name"], params["has_cleaner"] = name, cleaner != nil
	return s.kernel.Call(kind+".register", params, nil)
}
