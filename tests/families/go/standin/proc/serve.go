package proc

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"

	"gitcode.com/JianFeeeee/homeagent-sdk/sdk"
)

const (
	regionMagic, ringMagic = 0x554D5352, 0x48455654
	largestInlineText      = 512
	flagJSON, flagExtra    = 1, 2
)

// Offer holds the handshake's params, of either wire.
type Offer struct {
	Protocol     int    `json:"protocol"`
	ShmVersion   uint32 `json:"shm_version"`
	CoreVersion  string `json:"core_version"`
	FieldCount   uint32 `json:"field_count"`
	ArenaVersion uint32 `json:"arena_version"`
	ShmSize      int    `json:"shm_size"`
	PluginName   string `json:"plugin_name"`
}

// Reference names bytes in the arena, as one wire spells that.
type Reference[R any] interface {
	Bytes(region []byte) ([]byte, error)
	Part(start, length, flags uint32) R
}

// Wire is all else that differs between the wires.
type Wire struct {
	// Agree gives the wire's own keys of the answer to the handshake.
	Agree      func(Offer) (map[string]interface{}, error)
	FieldCount uint32
	Cancels    bool
	MapRegion  func(size int) ([]byte, error)
	NewPlugin  func(name string, config map[string]interface{}) (sdk.Plugin, error)
}

type requestParams[R any] struct {
	Offer
	Name, Channel, Scope, Stage string
	Config                      object
	Frame                       R
	Seq                         uint64
	ArgsLen                     uint32 `json:"args_len"`
	InputLen                    uint32 `json:"input_len"`
	CallID                      uint64 `json:"call_id"`
}

type server[R Reference[R]] struct {
	link
	wire      Wire
	region    []byte
	name      string
	plugin    sdk.Plugin
	api       *sdk.PluginSDK
	cancelled sync.Map
}

var errCancelled = errors.New("the call was cancelled")

// Serve runs the plugin until it is stopped.
func Serve[R Reference[R]](out *os.File, wire Wire) {
	s := &server[R]{link: link{out: out}, wire: wire}
	s.listen(s.respond)
	if s.plugin != nil {
		s.stop()
	}
}

func (s *server[R]) stop() error {
	if s.api != nil {
		s.api.RunStopHandlers()
	}
	return s.plugin.Stop()
}

func U32(data []byte, at uint32) uint32 { return binary.LittleEndian.Uint32(data[at:]) }

func (s *server[R]) respond(request frame) {
	answer := frame{ID: request.ID}
	result, err := s.serve(request)
	if err == nil && result != nil {
		answer.Result, err = json.Marshal(result)
	}
	if err != nil {
		answer.Error = err.Error()
	}
	if request.ID != 0 && err != errCancelled {
		s.send(answer)
	}
	if request.Method == "plugin.stop" {
		os.Exit(0)
	}
}

func (s *server[R]) serve(request frame) (result interface{}, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a handler panicked: %v", cause)
		}
	}()
	var params requestParams[R]
	if request.Params != nil {
		if err := json.Unmarshal(request.Params, &params); err != nil {
			return nil, err
		}
	}
	switch request.Method {
	case "handshake":
		return s.shakeHands(params.Offer)
	case "plugin.init":
		s.name = params.Name
		s.plugin, err = s.wire.NewPlugin(params.Name, params.Config)
		return nil, err
	case "plugin.start":
		s.api = sdk.New(s.name, s)
		if err := s.plugin.Start(s.api); err != nil {
			return nil, err
		}
		return nil, s.Call("lifecycle.autoRestart", object{"enabled": s.api.AutoRestart()}, nil)
	case "plugin.stop":
		return nil, s.stop()
	case "tool.invoke":
		return s.runTool(request.ID, params)
	case "output.invoke":
		result, err = s.invoke(request.ID, "output", params.Channel, params)
		if _, isMap := result.(object); !isMap {
			result = object{"status": "sent"}
		}
		return result, err
	case "cleaner.invoke":
		return s.clean(request.ID, params)
	case "stage.invoke":
		return s.runStage(params.Stage, params.Seq)
	case "call.cancel":
		if s.wire.Cancels {
			s.cancelled.Store(params.CallID, true)
			return nil, nil
		}
	}
	return nil, fmt.Errorf("unknown method: %s", request.Method)
}

func (s *server[R]) shakeHands(offer Offer) (interface{}, error) {
	answer, err := s.wire.Agree(offer)
	if err != nil {
		return nil, err
	}
	if s.region, err = s.wire.MapRegion(offer.ShmSize); err != nil {
		return nil, err
	}
	if U32(s.region, 0) != regionMagic || U32(s.region, U32(s.region, 28)) != ringMagic {
		return nil, errors.New("the region or its event ring has the wrong magic number")
	}
	answer["sdk_version"], answer["plugin_name"], answer["pid"] = sdk.SDKVersion, offer.PluginName, os.Getpid()
	return answer, nil
}

func (s *server[R]) invoke(id uint64, kind, name string, params requestParams[R]) (interface{}, error) {
	handler, known := s.api.Handler(kind, name).(sdk.ToolHandler)
	if !known {
		return nil, fmt.Errorf("unknown %s: %s", kind, name)
	}
	input, err := params.Frame.Bytes(s.region)
	if err != nil {
		return nil, err
	}
	var args object
	if err := json.Unmarshal(input[:params.ArgsLen], &args); err != nil {
		return nil, err
	}
	result, err := handler(args)
	if _, cancelled := s.cancelled.LoadAndDelete(id); cancelled {
		return nil, errCancelled
	}
	return result, err
}

func (s *server[R]) runTool(id uint64, params requestParams[R]) (interface{}, error) {
	result, err := s.invoke(id, "tool", params.Name, params)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(result)
	if err != nil {
		return nil, err
	}
	ref, err := s.giveBack(id, params.Frame, params.ArgsLen, data, flagJSON)
	return object{"result_ref": ref}, err
}

func (s *server[R]) clean(id uint64, params requestParams[R]) (interface{}, error) {
	cleaner, known := s.api.Handler(params.Scope+" cleaner", params.Name).(func(string) string)
	if !known {
		return nil, fmt.Errorf("%s %s has no cleaner", params.Scope, params.Name)
	}
	input, err := params.Frame.Bytes(s.region)
	if err != nil {
		return nil, err
	}
	cleaned := cleaner(string(input[:params.InputLen]))
	ref, err := s.giveBack(id, params.Frame, params.InputLen, []byte(cleaned), 0)
	return object{"text_ref": ref}, err
}

// giveBack places a result behind the input or, if it is too large, in a new block.
func (s *server[R]) giveBack(id uint64, callFrame R, inputLen uint32, data []byte, flags uint32) (R, error) {
	if room, err := callFrame.Bytes(s.region); err == nil && int(inputLen)+len(data) <= len(room) {
		copy(room[inputLen:], data)
		return callFrame.Part(inputLen, uint32(len(data)), flags), nil
	}
	request := object{}
	if s.wire.Cancels {
		request["call_id"] = id
	}
	return s.store(request, data, flags|flagExtra)
}

func (s *server[R]) store(request object, data []byte, flags uint32) (R, error) {
	var block struct{ Ref R }
	request["size"] = len(data)
	if err := s.Call("arena.alloc", request, &block); err != nil {
		return block.Ref, err
	}
	room, err := block.Ref.Bytes(s.region)
	return block.Ref.Part(0, uint32(copy(room, data)), flags), err
}

func (s *server[R]) Inject(method, source, channel, text string, options sdk.InjectOptions) string {
	params := object{"source": source, "channel": channel, "text": text}
	if options != (sdk.InjectOptions{}) {
		params["no_memory"] = options.NoMemory
		params["context_policy"], params["cleaner_name"] = options.ContextPolicy, options.CleanerName
	}
	if len(text) > largestInlineText {
		if ref, err := s.store(object{}, []byte(text), 0); err == nil {
			defer s.Call("arena.free", object{"ref": ref}, nil)
			params["text_ref"] = ref
			delete(params, "text")
		}
	}
	var result struct{ Reply string }
	_ = s.Call(method, params, &result)
	return result.Reply
}
