// Package meta names this SDK's version.
package meta

var (
	Version = "1.4.0"
)
