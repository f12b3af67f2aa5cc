package sdk

type ConfigDef struct {
	Key         string      `json:"key"`
	Type        string      `json:"type"`
	DisplayName string      `json:"display_name"`
	Description string      `json:"description,omitempty"`
	Default     interface{} `json:"default,omitempty"`
	Options     []string    `json:"options,omitempty"`
	Category    string      `json:"category,omitempty"`
	Min         float64     `json:"min,omitempty"`
	Max         float64     `json:"max,omitempty"`
	Step        float64     `json:"step,omitempty"`
	Required    bool        `json:"required,omitempty"`
	Secret      bool        `json:"secret,omitempty"`
}

type SettingsAPI interface {
	Get(key string) (interface{}, error)
	GetCore(key string) (interface{}, error)
	Set(key string, value interface{}) error
	SetCore(key string, value interface{}) error
	GetPlugin(plugin, key string) (interface{}, error)
	List(prefix string) ([]string, error)
	RegisterDef(ConfigDef)
	DataDir() string
}

func (s *PluginSDK) Settings() SettingsAPI { return settings{s.kernel} }

type settings struct{ kernel Kernel }

func (s settings) Get(key string) (interface{}, error) {
	return s.value("settings.get", object{"key": key})
}

func (s settings) GetCore(key string) (interface{}, error) {
	return s.value("settings.getCore", object{"key": key})
}

func (s settings) GetPlugin(plugin, key string) (interface{}, error) {
	return s.value("settings.getPlugin", object{"plugin": plugin, "key": key})
}

func (s settings) value(method string, params object) (interface{}, error) {
	var result struct{ Value interface{} }
	err := s.kernel.Call(method, params, &result)
	return result.Value, err
}

func (s settings) List(prefix string) ([]string, error) {
	var result struct{ Keys []string }
	err := s.kernel.Call("settings.list", object{"prefix": prefix}, &result)
	return result.Keys, err
}

func (s settings) SetCore(key string, value interface{}) error {
	return s.kernel.Call("settings.setCore", object{"key": key, "value": value}, nil)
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
