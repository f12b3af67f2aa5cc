package sdk

// The priorities of an interrupt, which SDK 1.2.0 lacks.
const (
	PriorityL1 = "L1"
	PriorityL2 = "L2"
	PriorityL3 = "L3"
)
