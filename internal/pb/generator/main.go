// Generator compiles the .proto files in a directory to Go, without protoc.
// It is a module of its own to keep the compiler out of users' module graphs.
package main

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/pluginpb"
)

// prefix is the path under which the files are registered and import each other.
const prefix = "spindle/"

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generator DIR")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(dir string) error {
	names, err := fs.Glob(os.DirFS(dir), "*.proto")
	if err != nil {
		return err
	}
	request := &pluginpb.CodeGeneratorRequest{}
	for _, name := range names {
		request.FileToGenerate = append(request.FileToGenerate, prefix+name)
	}
	compiler := protocompile.Compiler{
		SourceInfoMode: protocompile.SourceInfoStandard,
		Resolver: protocompile.ResolverFunc(func(name string) (protocompile.SearchResult, error) {
			source, err := os.Open(filepath.Join(dir, filepath.Base(name)))
			return protocompile.SearchResult{Source: source}, err
		}),
	}
	files, err := compiler.Compile(context.Background(), request.FileToGenerate...)
	if err != nil {
		return err
	}
	added := map[string]bool{}
	for _, file := range files {
		addAfterImports(request, file, added)
	}
	plugin, err := protogen.Options{}.New(request)
	if err != nil {
		return err
	}
	for _, file := range plugin.Files {
		internal_gengo.GenerateFile(plugin, file)
	}
	response := plugin.Response()
	if response.Error != nil {
		return errors.New(response.GetError())
	}
	for _, file := range response.File {
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(file.GetName())), []byte(file.GetContent()), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func addAfterImports(request *pluginpb.CodeGeneratorRequest, file protoreflect.FileDescriptor, added map[string]bool) {
	if added[file.Path()] {
		return
	}
	added[file.Path()] = true
	for i := range file.Imports().Len() {
		addAfterImports(request, file.Imports().Get(i), added)
	}
	request.ProtoFile = append(request.ProtoFile, protodesc.ToFileDescriptorProto(file))
}
