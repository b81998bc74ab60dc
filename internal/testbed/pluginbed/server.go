// Package pluginbed stands in for the sidecar of a config management plugin.
package pluginbed

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/oars-cd/oars/internal/manifests/plugin/pb"
	"github.com/oars-cd/oars/internal/testbed"
)

// Plugin is what a sidecar's plugin.yaml would say.
type Plugin struct {
	Name string
	// Discover is nil for a plugin that must be named.
	Discover        func(Call) (bool, error)
	Generate        func(context.Context, Call) ([]string, error)
	ProvideGitCreds bool
}

// Call is what a sidecar was sent.
type Call struct {
	Method, Path string
	Variables    map[string]string
	// Files holds content by path. That of a link begins with "-> ", and that of an executable file with "*".
	Files map[string]string
}

// Having returns a rule that matches a source whose folder has this file.
func Having(file string) func(Call) (bool, error) {
	return func(c Call) (bool, error) {
		_, ok := c.Files[filepath.Join(c.Path, file)]
		return ok, nil
	}
}

// AskPass asks for the repository's credentials, as the git of a plugin with ProvideGitCreds does.
func AskPass(ctx context.Context, socket, nonce string) (*pb.Login, error) {
	conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	login := new(pb.Login)
	return login, conn.Invoke(ctx, "/askpass.AskPassService/GetCredentials", &pb.LoginRequest{Nonce: nonce}, login)
}

// Folder returns one for sockets, whose paths must be short.
func Folder(t testing.TB) string {
	t.Helper()
	folder, err := testbed.NewScratch("plugins")
	require.NoError(t, err)
	t.Cleanup(folder.Remove)
	return string(folder)
}

// Server is a running sidecar.
type Server struct {
	plugin Plugin
	grpc   *grpc.Server

	mu    sync.Mutex
	calls []Call
}

// Start listens in a folder until Stop, or the end of the test.
func Start(t testing.TB, folder string, plugin Plugin) *Server {
	t.Helper()
	socket := filepath.Join(folder, plugin.Name+".sock")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	require.NoError(t, err)
	require.NoError(t, os.Chtimes(socket, time.Time{}, time.Now())) // The file system's own clock is coarse.
	s := &Server{plugin: plugin}
	s.grpc = grpc.NewServer(grpc.UnknownServiceHandler(s.serve))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = s.grpc.Serve(listener) // It ends with Stop.
	}()
	t.Cleanup(func() { s.Stop(); <-stopped })
	return s
}

// Stop ends all calls, and removes the socket of a server that has answered one.
func (s *Server) Stop() { s.grpc.Stop() }

// Calls returns those of one method, MatchRepository or GenerateManifest.
func (s *Server) Calls(method string) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c Call) bool { return c.Method != method })
}

func (s *Server) serve(_ any, stream grpc.ServerStream) error {
	const service = "/plugin.ConfigManagementPluginService/"
	switch method, _ := grpc.MethodFromServerStream(stream); method {
	case service + "CheckPluginConfiguration":
		return stream.SendMsg(&pb.Configuration{Discovers: s.plugin.Discover != nil, WantsGitCredentials: s.plugin.ProvideGitCreds})
	case service + "MatchRepository":
		call, err := s.receive(stream, "MatchRepository")
		if err != nil {
			return err
		}
		matches, err := s.plugin.Discover(call)
		if err != nil {
			return err
		}
		return stream.SendMsg(&pb.Match{Matches: matches})
	case service + "GenerateManifest":
		call, err := s.receive(stream, "GenerateManifest")
		if err != nil {
			return err
		}
		documents, err := s.plugin.Generate(stream.Context(), call)
		if err != nil {
			return err
		}
		answer := new(pb.Manifests)
		for _, document := range documents {
			answer.Documents = append(answer.Documents, []byte(document))
		}
		return stream.SendMsg(answer)
	default:
		return fmt.Errorf("there is no method %s", method)
	}
}

func (s *Server) receive(stream grpc.ServerStream, method string) (Call, error) {
	var first pb.Part
	if err := stream.RecvMsg(&first); err != nil {
		return Call{}, err
	}
	var archive []byte
	for {
		var part pb.Part
		if err := stream.RecvMsg(&part); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Call{}, err
		}
		archive = append(archive, part.GetChunk().GetData()...)
	}
	header := first.GetHeader()
	if fmt.Sprintf("%x", sha256.Sum256(archive)) != header.GetSha256() || int64(len(archive)) != header.GetSize() {
		return Call{}, errors.New("the archive is not the one that the header describes")
	}
	files, err := unpack(archive)
	call := Call{Method: method, Path: header.GetPath(), Variables: map[string]string{}, Files: files}
	for _, v := range header.GetVariables() {
		call.Variables[v.GetName()] = v.GetValue()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, call)
	return call, err
}

func unpack(archive []byte) (map[string]string, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(entries)
		switch {
		case err != nil:
			return nil, err
		case header.Typeflag == tar.TypeSymlink:
			files[header.Name] = "-> " + header.Linkname
		case header.Typeflag == tar.TypeDir:
		case header.Mode&0o100 != 0:
			files[header.Name] = "*" + string(content)
		default:
			files[header.Name] = string(content)
		}
	}
}
