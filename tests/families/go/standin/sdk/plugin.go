// Package sdk is what a plugin sees of the kernel.
package sdk

import (
	"log"
	"sync"
)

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
	Plugin        string                 `json:"plugin"`
	Description   string                 `json:"description"`
	Parameters    map[string]interface{} `json:"parameters"`
	NoMemory      bool                   `json:"no_memory"`
	ContextPolicy string                 `json:"context_policy,omitempty"`
}

type ChannelDef struct {
	NoMemory      bool   `json:"no_memory"`
	ContextPolicy string `json:"context_policy,omitempty"`
}

type ConfigDef struct {
	Key         string      `json:"key"`
	Type        string      `json:"type"`
	DisplayName string      `json:"display_name"`
	Description string      `json:"description"`
	Default     interface{} `json:"default"`
	Options     []string    `json:"options,omitempty"`
	Secret      bool        `json:"secret"`
}

type SettingsAPI interface {
	Get(key string) (interface{}, error)
	GetCore(key string) (interface{}, error)
	Set(key string, value interface{}) error
	RegisterDef(ConfigDef)
	DataDir() string
}

// Caller sends one request to the kernel.
type Caller func(method string, params map[string]interface{}) (map[string]interface{}, error)

type PluginSDK struct {
	name     string
	call     Caller
	handlers sync.Map
}

// New and Handler are for the wrapper.
func New(name string, call Caller) *PluginSDK { return &PluginSDK{name: name, call: call} }

func (s *PluginSDK) Handler(kind, name string) ToolHandler {
	found, _ := s.handlers.Load(kind + " " + name)
	handler, _ := found.(ToolHandler)
	return handler
}

func (s *PluginSDK) PluginName() string { return s.name }

func (s *PluginSDK) Settings() SettingsAPI { return settings{s.call} }

func (s *PluginSDK) RegisterTool(name string, def ToolDef, h ToolHandler) error {
	def.Name, def.Plugin = name, s.name
	s.handlers.Store("tool "+name, h)
	_, err := s.call("tool.register", object{"name": name, "def": def})
	return err
}

func (s *PluginSDK) RegisterOutputChannel(name string, caps int, desc string, def ChannelDef, h ToolHandler) error {
	s.handlers.Store("output "+name, h)
	_, err := s.call("output.register", object{"name": name, "caps": caps, "desc": desc, "def": def})
	return err
}

func (s *PluginSDK) RegisterInputChannel(name string, def ChannelDef) error {
	_, err := s.call("input.register", object{"name": name, "def": def})
	return err
}

func (s *PluginSDK) InjectInterruptText(source, channel, text string) {
	s.call.logged("io.injectInterrupt", object{"source": source, "channel": channel, "text": text})
}

// logged serves the methods that have no error to return.
func (call Caller) logged(method string, params object) object {
	result, err := call(method, params)
	if err != nil {
		log.Printf("%s: %v", method, err)
	}
	return result
}

type settings struct{ call Caller }

func (s settings) Get(key string) (interface{}, error) {
	result, err := s.call("settings.get", object{"key": key})
	return result["value"], err
}

func (s settings) GetCore(key string) (interface{}, error) {
	result, err := s.call("settings.getCore", object{"key": key})
	return result["value"], err
}

func (s settings) Set(key string, value interface{}) error {
	_, err := s.call("settings.set", object{"key": key, "value": value})
	return err
}

func (s settings) RegisterDef(def ConfigDef) {
	s.call.logged("settings.registerDef", object{"def": def})
}

func (s settings) DataDir() string {
	dir, _ := s.call.logged("settings.dataDir", object{})["dir"].(string)
	return dir
}
