package sdk

import (
	"log"
	"slices"
	"sync"
)

type Stage string

const (
	StageOnInput        Stage = "on_input"
	StagePreAction      Stage = "pre_action"
	StagePostAction     Stage = "post_action"
	StageBeforeToolcall Stage = "before_toolcall"
	StageAfterToolcall  Stage = "after_toolcall"
	StageBeforeOutput   Stage = "before_output"
	StageAfterOutput    Stage = "after_output"
)

type StageScope string

const (
	StageScopeGlobal   StageScope = "global"
	StageScopeOwnTools StageScope = "own_tools"
)

type StageHandler func(*StageContext) error

// StageContext has upstream's types, which decide what a host may put in each field.
type StageContext struct {
	sync.RWMutex
	RawMessage, UserID, GroupID          string
	LLMText, ReasoningContent, FinalText string
	Response                             *string
	Phase                                Stage
	ContextMsgs                          []map[string]interface{}
	ToolCalls                            []ToolCall
	ToolResults                          []ToolResult
	Memory                               []MemItem
	TokenUsage                           map[string]int
	Errors                               []string
	NoMemory                             bool
	Extra                                map[string]interface{}
}

type ToolCall struct {
	ID        string                 `json:"id"`
	Name      string                 `json:"name"`
	Plugin    string                 `json:"plugin,omitempty"`
	Arguments map[string]interface{} `json:"arguments"`
}

type ToolResult struct {
	CallID  string      `json:"call_id"`
	Name    string      `json:"name"`
	Plugin  string      `json:"plugin,omitempty"`
	Success bool        `json:"success"`
	Result  interface{} `json:"result"`
}

type MemItem struct {
	Role    string  `json:"role"`
	Content string  `json:"content"`
	Score   float64 `json:"score"`
}

// RegisterStage replaces any earlier handler of the stage.
func (s *PluginSDK) RegisterStage(stage Stage, handler StageHandler, scopes ...StageScope) {
	ownOnly := slices.Contains(scopes, StageScopeOwnTools)
	s.handlers.Store("stage "+string(stage), StageHandler(func(turn *StageContext) error {
		if ownOnly && !s.concerns(stage, turn) {
			return nil
		}
		return handler(turn)
	}))
	if err := s.kernel.Call("stage.register", object{"stage": stage, "scope": StageScopeGlobal}, nil); err != nil {
		log.Printf("stage %s: %v", stage, err)
	}
}

func (s *PluginSDK) concerns(stage Stage, turn *StageContext) bool {
	switch stage {
	case StageBeforeToolcall:
		return len(turn.ToolCalls) > 0 && turn.ToolCalls[0].Plugin == s.name
	case StageAfterToolcall:
		return len(turn.ToolResults) > 0 && turn.ToolResults[0].Plugin == s.name
	}
	return true
}
