package main

import (
	"errors"
	"regexp"
	"strconv"

	"gitcode.com/JianFeeeee/homeagent-sdk/sdk"
)

type object = map[string]interface{}

var word = regexp.MustCompile(`\p{Han}|[^\p{Han}\pP\pZ\s]+(?:['’-][^\p{Han}\pP\pZ\s]+)*`)

type counter struct{ name string }

func NewPluginFactory(name string, config object) (sdk.Plugin, error) {
	return counter{name}, nil
}

func (c counter) Name() string { return c.name }

func (c counter) Stop() error { return nil }

func (c counter) Start(s *sdk.PluginSDK) error {
	tool := sdk.ToolDef{
		Name:        c.name + "_count",
		Plugin:      c.name,
		Description: "Count the words of a text exactly.",
		Parameters: object{
			"type":       "object",
			"properties": object{"text": object{"type": "string"}},
			"required":   []string{"text"},
		},
	}
	return s.RegisterTool(tool.Name, tool, count)
}

func count(args object) (interface{}, error) {
	text, ok := args["text"].(string)
	if !ok {
		return nil, errors.New("text must be a string")
	}
	return object{"content": strconv.Itoa(len(word.FindAllStringIndex(text, -1)))}, nil
}
