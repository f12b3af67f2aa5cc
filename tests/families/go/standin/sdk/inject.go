package sdk

type InjectOptions struct {
	NoMemory                   bool
	ContextPolicy, CleanerName string
}

func (s *PluginSDK) InjectText(source, channel, text string) {
	s.InjectTextOpts(source, channel, text, InjectOptions{})
}

func (s *PluginSDK) InjectTextOpts(source, channel, text string, options InjectOptions) {
	s.kernel.Inject("io.injectText", source, channel, text, options)
}

func (s *PluginSDK) InjectTextNoMemory(source, channel, text string) {
	s.kernel.Inject("io.injectTextNoMem", source, channel, text, InjectOptions{})
}

func (s *PluginSDK) InjectInterruptText(source, channel, text string) {
	s.InjectInterruptTextOpts(source, channel, text, InjectOptions{})
}

func (s *PluginSDK) InjectInterruptTextOpts(source, channel, text string, options InjectOptions) {
	s.kernel.Inject("io.injectInterrupt", source, channel, text, options)
}

func (s *PluginSDK) InjectInputSync(source, channel, text string) string {
	return s.kernel.Inject("io.injectInputSync", source, channel, text, InjectOptions{})
}
