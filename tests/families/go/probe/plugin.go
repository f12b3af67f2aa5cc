// A plugin that uses most of the stand-in SDK.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"gitcode.com/JianFeeeee/homeagent-sdk/sdk"
)

type object = map[string]interface{}

type probe struct{}

var released = make(chan bool)

// As a logger would, this takes stdout before any function runs.
var early = os.Stdout

func NewPluginFactory(string, map[string]interface{}) (sdk.Plugin, error) { return probe{}, nil }

func (probe) Name() string { return "probe" }
func (probe) Stop() error  { return nil }

func (probe) Start(s *sdk.PluginSDK) error {
	s.Settings().RegisterDef(sdk.ConfigDef{Key: "city", Type: "string", Default: "北京", Category: "place"})
	s.SetAutoRestart(false)
	s.RegisterOnRemoveHandler(func() {})
	for _, word := range []string{"last", "first"} {
		word := word
		s.RegisterStopHandler(func() { fmt.Fprintln(os.Stderr, "stop handler:", word) })
	}
	s.RegisterStage(sdk.StageBeforeToolcall, gate, sdk.StageScopeOwnTools)
	s.RegisterStage(sdk.StageBeforeOutput, func(turn *sdk.StageContext) error {
		turn.FinalText += "!"
		return nil
	})
	// Any handler makes the wrapper decode every field.
	for _, stage := range []sdk.Stage{sdk.StageOnInput, sdk.StagePreAction, sdk.StagePostAction, sdk.StageAfterToolcall} {
		s.RegisterStage(stage, func(*sdk.StageContext) error { return nil })
	}
	err := errors.Join(
		s.RegisterInputChannel("probe", sdk.ChannelDef{Cleaner: strings.ToUpper}),
		s.RegisterOutputChannel("probe", sdk.CapText, "Echoes.", sdk.ChannelDef{}, func(args object) (any, error) {
			return object{"status": "sent", "echo": args["payload"]}, nil
		}),
	)
	for name, handler := range tools(s) {
		name = "probe_" + name
		def := sdk.ToolDef{Name: name, Description: name, Parameters: object{"type": "object"}}
		err = errors.Join(err, s.RegisterTool(name, def, handler))
	}
	return err
}

func gate(turn *sdk.StageContext) error {
	if turn.ToolCalls[0].Arguments["confirm"] != true {
		blocked := "blocked"
		turn.Response = &blocked
	}
	return nil
}

func tools(s *sdk.PluginSDK) map[string]sdk.ToolHandler {
	setting := func(key string) (any, error) {
		value, err := s.Settings().Get(key)
		return object{"content": value}, err
	}
	return map[string]sdk.ToolHandler{
		"echo": func(args object) (any, error) { return object{"content": args["text"]}, nil },
		"fail": func(object) (any, error) { return nil, errors.New("boom") },
		"city": func(object) (any, error) { return setting("city") },
		"big": func(args object) (any, error) {
			return object{"content": strings.Repeat("x", int(args["n"].(float64)))}, nil
		},
		"setting": func(args object) (any, error) {
			if err := s.Settings().Set("k", args["value"]); err != nil {
				return nil, err
			}
			return setting("k")
		},
		"inject": func(args object) (any, error) {
			s.InjectText("probe", "probe", fmt.Sprint(args["text"]))
			return object{}, nil
		},
		"ask": func(object) (any, error) {
			s.InjectTextOpts("probe", "probe", "quiet", sdk.InjectOptions{NoMemory: true})
			return object{"content": s.InjectInputSync("probe", "probe", "well?")}, nil
		},
		"keys": func(object) (any, error) {
			keys, err := s.Settings().List("ci")
			city, _ := s.Settings().GetPlugin("probe", "city")
			return object{"keys": keys, "city": city}, err
		},
		"chmod": func(args object) (any, error) {
			return object{}, os.Chmod(args["path"].(string), 0o640)
		},
		"print": func(object) (any, error) {
			fmt.Fprintln(early, `{"method": "printed"}`)
			fmt.Print("no newline")
			return object{}, nil
		},
		"hold": func(object) (any, error) {
			<-released
			return object{"content": "late"}, nil
		},
		"release": func(object) (any, error) {
			released <- true
			return object{}, nil
		},
	}
}
