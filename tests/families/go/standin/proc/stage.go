package proc

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"gitcode.com/JianFeeeee/homeagent-sdk/sdk"
)

// Offsets in the segment's header, and places in its table of fields.
const (
	atDataBase, atCapacity, atUsed, atTable, atSequence = 8, 12, 16, 20, 24
	responseField, firstNamedExtra, otherExtrasField    = 6, 14, 18
)

var namedExtras = []string{"media_blocks", "media_type", "input_source", "output_channel"}

func (s *server[R]) runStage(stage string, sequence uint64) (interface{}, error) {
	handler, known := s.api.Handler("stage", stage).(sdk.StageHandler)
	if !known {
		return object{"dirty_fields": 0}, nil
	}
	if err := s.Call("stage.lock", nil, nil); err != nil {
		return nil, err
	}
	defer s.Call("stage.unlock", nil, nil)
	shared := segment{s.region[U32(s.region, 20):][:U32(s.region, 24)], s.wire.FieldCount}
	turn, err := shared.read()
	if err != nil {
		return nil, err
	}
	before := shared.encode(turn)
	if err := handler(turn); err != nil {
		return nil, err
	}
	dirty, err := shared.write(turn, before)
	return object{"dirty_fields": dirty, "seq": sequence}, err
}

type segment struct {
	data   []byte
	fields uint32
}

func textFields(turn *sdk.StageContext) map[uint32]*string {
	return map[uint32]*string{
		0: &turn.RawMessage, 1: &turn.UserID, 2: &turn.GroupID, 3: &turn.LLMText,
		4: &turn.ReasoningContent, 5: &turn.FinalText, 7: (*string)(&turn.Phase),
	}
}

func jsonFields(turn *sdk.StageContext) map[uint32]interface{} {
	return map[uint32]interface{}{
		8: &turn.ContextMsgs, 9: &turn.ToolCalls, 10: &turn.ToolResults,
		11: &turn.Memory, 12: &turn.TokenUsage, 13: &turn.Errors,
	}
}

func (s segment) pair(field uint32) []byte { return s.data[U32(s.data, atTable)+8*field:] }

// flags holds no_memory, then whether the response is set.
func (s segment) flags() []byte { return s.pair(s.fields) }

func (s segment) get(field uint32) []byte {
	return s.data[U32(s.data, atDataBase)+U32(s.pair(field), 0):][:U32(s.pair(field), 4)]
}

func (s segment) set(field uint32, value string) error {
	start := max(1, U32(s.data, atUsed))
	end := start + uint32(len(value))
	if end > U32(s.data, atCapacity) {
		return errors.New("the stage segment is full")
	}
	copy(s.data[U32(s.data, atDataBase)+start:], value)
	binary.LittleEndian.PutUint32(s.data[atUsed:], end)
	if value == "" {
		start = 1
	}
	binary.LittleEndian.PutUint32(s.pair(field), start)
	binary.LittleEndian.PutUint32(s.pair(field)[4:], uint32(len(value)))
	return nil
}

func (s segment) decode(field uint32, target interface{}) error {
	if data := s.get(field); len(data) > 0 {
		if err := json.Unmarshal(data, target); err != nil {
			return fmt.Errorf("stage field %d: %w", field, err)
		}
	}
	return nil
}

func (s segment) read() (turn *sdk.StageContext, err error) {
	turn = &sdk.StageContext{NoMemory: s.flags()[0] != 0}
	for field, target := range textFields(turn) {
		*target = string(s.get(field))
	}
	if s.flags()[1] != 0 {
		response := string(s.get(responseField))
		turn.Response = &response
	}
	for field, target := range jsonFields(turn) {
		err = errors.Join(err, s.decode(field, target))
	}
	var others object
	if s.fields > otherExtrasField {
		err = errors.Join(err, s.decode(otherExtrasField, &others))
	}
	extra := object{}
	maps.Copy(extra, others)
	for index, key := range namedExtras {
		var value interface{}
		err = errors.Join(err, s.decode(firstNamedExtra+uint32(index), &value))
		if value != nil {
			extra[key] = value
		}
	}
	if len(extra) > 0 {
		turn.Extra = extra
	}
	return turn, err
}

// encode gives the fields that a plugin may write.
func (s segment) encode(turn *sdk.StageContext) map[uint32]string {
	encoded, values := map[uint32]string{}, jsonFields(turn)
	for field, text := range textFields(turn) {
		encoded[field] = *text
	}
	if turn.Response != nil {
		encoded[responseField] = *turn.Response
	}
	if s.fields > otherExtrasField {
		others := maps.Clone(turn.Extra)
		maps.DeleteFunc(others, func(key string, _ interface{}) bool { return slices.Contains(namedExtras, key) })
		values[otherExtrasField] = others
	}
	for field, value := range values {
		data, _ := json.Marshal(value)
		if slices.Contains([]string{"null", "[]", "{}"}, string(data)) {
			data = nil
		}
		encoded[field] = string(data)
	}
	return encoded
}

func (s segment) write(turn *sdk.StageContext, before map[uint32]string) (dirty int, err error) {
	for field, value := range s.encode(turn) {
		if old, had := before[field]; had && old == value {
			continue
		}
		if err := s.set(field, value); err != nil {
			return dirty, err
		}
		dirty++
	}
	if turn.Response != nil {
		s.flags()[1] = 1
	}
	if turn.NoMemory != (s.flags()[0] != 0) {
		s.flags()[0] ^= 1
		dirty++
	}
	if dirty > 0 {
		binary.LittleEndian.PutUint64(s.data[atSequence:], binary.LittleEndian.Uint64(s.data[atSequence:])+1)
	}
	return dirty, nil
}
