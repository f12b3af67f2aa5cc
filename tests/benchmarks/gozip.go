// Command gozip packs a folder as upstream's tool does: archive/zip, default Deflate.
package main

import (
	"archive/zip"
	"errors"
	"log"
	"os"
)

func main() {
	file, err := os.Create(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	archive := zip.NewWriter(file)
	if err := errors.Join(archive.AddFS(os.DirFS(os.Args[1])), archive.Close(), file.Close()); err != nil {
		log.Fatal(err)
	}
}
