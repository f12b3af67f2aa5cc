package sdk

type ConfigDef struct {
	Key         string      `json:"key"`
	Type        string      `json:"type"`
	DisplayName string      `json:"display_name"`
	Description string      `json:"description,omitempty"`
	Default     interface{} `json:"default,omitempty"`
	Options     []string    `json:"options,omitempty"`
	Secret      bool        `json:"secret,omitempty"`
}

type SettingsAPI interface {
	Get(key string) (interface{}, error)
	GetCore(key string) (interface{}, error)
	Set(key string, value interface{}) error
	RegisterDef(ConfigDef)
	DataDir() string
}

func (s *PluginSDK) Settings() SettingsAPI { return settings{s.kernel} }

type settings struct{ kernel Kernel }

func (s settings) Get(key string) (interface{}, error)     { return s.value("settings.get", key) }
func (s settings) GetCore(key string) (interface{}, error) { return s.value("settings.getCore", key) }

func (s settings) value(method, key string) (interface{}, error) {
	var result struct{ Value interface{} }
	err := s.kernel.Call(method, object{"key": key}, &result)
	return result.Value, err
}

func (s settings) Set(key string, value interface{}) error {
	return s.kernel.Call("settings.set", object{"key": key, "value": value}, nil)
}

func (s settings) RegisterDef(def ConfigDef) {
	_ = s.kernel.Call("settings.registerDef", object{"def": def}, nil)
}

func (s settings) DataDir() string {
	var result struct{ Dir string }
	_ = s.kernel.Call("settings.dataDir", nil, &result)
	return result.Dir
}
