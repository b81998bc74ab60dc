package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/oars-cd/oars/internal/manifests/plugin/pb"
	"github.com/oars-cd/oars/internal/manifests/source"
)

const (
	service = "/plugin.ConfigManagementPluginService/"
	// maxResponse is a sidecar's own default.
	maxResponse = 100 << 20
	chunkSize   = 256 << 10
	// killedEarly is how long before a call's deadline a sidecar ends its command.
	killedEarly = 100 * time.Millisecond
)

// Source is what a plugin is given.
type Source struct {
	Tree source.Tree
	// TreeID is the same for sources whose trees may stand for each other.
	TreeID string
	// NotBefore is the earliest time from which the branches and tags in its .git may be. It can be zero.
	NotBefore time.Time
	// Path is the source's folder in the tree.
	Path string
	// GeneratePaths is the Application's annotation manifest-generate-paths.
	GeneratePaths string
	Variables     []Variable
	// Login is nil if the repository has no credentials. It is called only for a plugin that asks for them.
	Login func(context.Context) (source.Login, error)
}

// Find returns the plugin that renders a source, or "" if the set has none. A name leaves only that plugin,
// whose discovery rule, if it has one, must still match. The set must be Ready.
func (s *Sidecars) Find(ctx context.Context, set Set, name string, src Source) (string, error) {
	for _, candidate := range set.Names {
		if name != "" && candidate != name {
			continue
		}
		configuration, err := s.configuration(ctx, candidate)
		if err != nil {
			return "", err
		}
		matches := name != ""
		if configuration.GetDiscovers() {
			if matches, err = s.matches(ctx, candidate, src); err != nil {
				return "", err
			}
		}
		if matches {
			return candidate, nil
		}
	}
	if slices.Contains(set.Names, name) {
		return "", fmt.Errorf("the discovery rule of plugin %s does not match the path %s", name, src.Path)
	}
	return "", nil
}

// foundNothing matches the errors that are a rule's way to say no: the silent exit of grep, by itself or under
// xargs, and a glob in a folder that does not exist. Argo CD takes every error for a no.
var foundNothing = regexp.MustCompile("(?s)error running find command: `.*` failed exit status (1|123)$" +
	"|error finding glob match for pattern .*: (file does not exist|no such file or directory)$")

func (s *Sidecars) matches(ctx context.Context, name string, src Source) (bool, error) {
	answer := new(pb.Match)
	err := s.send(ctx, name, "MatchRepository", src, ".", answer)
	if err != nil && foundNothing.MatchString(err.Error()) {
		return false, nil
	}
	return answer.GetMatches(), err
}

// Generate returns the documents that a plugin makes of a source.
func (s *Sidecars) Generate(ctx context.Context, name string, src Source) ([][]byte, error) {
	configuration, err := s.configuration(ctx, name)
	if err != nil {
		return nil, err
	}
	if configuration.GetWantsGitCredentials() && src.Login != nil {
		return s.generateWithLogin(ctx, name, src)
	}
	return s.generate(ctx, name, src)
}

func (s *Sidecars) generate(ctx context.Context, name string, src Source) ([][]byte, error) {
	root := "."
	if s.options.UseGeneratePaths {
		root = commonFolder(src.Path, src.GeneratePaths)
	}
	answer := new(pb.Manifests)
	err := s.send(ctx, name, "GenerateManifest", src, root, answer)
	return answer.GetDocuments(), err
}

func (s *Sidecars) configuration(ctx context.Context, name string) (*pb.Configuration, error) {
	answer := new(pb.Configuration)
	return answer, s.call(ctx, name, func(ctx context.Context, conn *grpc.ClientConn) error {
		return conn.Invoke(ctx, service+"CheckPluginConfiguration", new(pb.Empty), answer)
	})
}

// send calls a method that takes the files under root.
func (s *Sidecars) send(ctx context.Context, name, method string, src Source, root string, answer proto.Message) error {
	files, err := s.archives.get(ctx, src, root)
	if err != nil {
		return fmt.Errorf("packing the files for plugin %s: %w", name, err)
	}
	header := &pb.Header{FolderName: path.Base(src.Path), Path: relative(root, src.Path), Sha256: files.sha256, Size: files.size}
	for _, v := range src.Variables {
		header.Variables = append(header.Variables, &pb.Variable{Name: v.Name, Value: v.Value})
	}
	return s.call(ctx, name, func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, service+method, grpc.MaxCallRecvMsgSize(maxResponse))
		if err != nil {
			return err
		}
		err = stream.SendMsg(&pb.Part{Header: header})
		for at := int64(0); err == nil && at < files.size; at += chunkSize {
			data := make([]byte, min(chunkSize, files.size-at))
			if _, err := files.file.ReadAt(data, at); err != nil {
				return status.Error(codes.Unavailable, err.Error())
			}
			err = stream.SendMsg(&pb.Part{Chunk: &pb.Chunk{Data: data}})
		}
		if err == nil {
			err = stream.CloseSend()
		}
		// EOF means that the sidecar has ended the call, and its answer says why.
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		return stream.RecvMsg(answer)
	})
}

// call gives one request a connection and a time limit, and explains its failure.
func (s *Sidecars) call(ctx context.Context, name string, request func(context.Context, *grpc.ClientConn) error) error {
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(s.options.Sockets, name+socketSuffix))
	}
	conn, err := grpc.NewClient("passthrough:///localhost", grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	deadline := time.Now().Add(s.options.Timeout)
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if err = request(limited, conn); err == nil {
		return nil
	}
	failure := status.Convert(err)
	text := strings.ToValidUTF8(failure.Message(), "")
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case time.Until(deadline) <= killedEarly:
		return &source.Unavailable{Err: fmt.Errorf("plugin %s gave no answer in %s (--plugin-timeout)", name, s.options.Timeout)}
	case failure.Code() == codes.Unavailable && strings.Contains(text, "permission denied"):
		return &source.Unavailable{Err: fmt.Errorf("the sidecar of plugin %s must run as the same user as the worker: %s", name, text)}
	case failure.Code() == codes.Unavailable, failure.Code() == codes.Canceled:
		return &source.Unavailable{Err: fmt.Errorf("the sidecar of plugin %s is down: %s", name, text)}
	}
	return fmt.Errorf("plugin %s failed: %s", name, text)
}
