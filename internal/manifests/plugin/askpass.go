package plugin

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/manifests/plugin/pb"
	"github.com/oars-cd/oars/internal/manifests/source"
)

const askPassMethod = "/askpass.AskPassService/GetCredentials"

// generateWithLogin is for a plugin that has provideGitCreds. Its git runs the argocd program for a password, and
// that asks at a socket, which lasts for this call. Other sidecars can reach the socket too, but lack the nonce.
func (s *Sidecars) generateWithLogin(ctx context.Context, name string, src Source) ([][]byte, error) {
	login, err := src.Login(ctx)
	if err != nil {
		return nil, fmt.Errorf("plugin %s has provideGitCreds, and cannot be given the repository's credentials: %w", name, err)
	}
	// With no socketSuffix, it is not taken for a plugin's.
	socket, err := filepath.Abs(filepath.Join(s.options.Sockets, "askpass-"+rand.Text()[:10]))
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return nil, &source.Unavailable{Err: fmt.Errorf("plugin %s has provideGitCreds, which needs a socket in %s: %w", name, s.options.Sockets, errors.Unwrap(err))}
	}
	defer listener.Close()
	nonce := rand.Text()
	server := grpc.NewServer(grpc.UnknownServiceHandler(answerAskPass(nonce, login)))
	go func() { _ = server.Serve(listener) }() // It ends with Stop.
	defer server.Stop()

	src.Variables = slices.Concat(src.Variables, loginVariables(login, socket, nonce))
	documents, err := s.generate(ctx, name, src)
	if err != nil && !errors.As(err, new(*source.Unavailable)) {
		secrets := new(redact.Values)
		secrets.Add(login.Password, login.BearerToken, basicAuth(login), nonce)
		if login.Password == "" {
			secrets.Add(login.Username)
		}
		err = errors.New(secrets.Blank(err.Error()))
	}
	return documents, err
}

func answerAskPass(nonce string, login source.Login) grpc.StreamHandler {
	return func(_ any, stream grpc.ServerStream) error {
		if method, _ := grpc.MethodFromServerStream(stream); method != askPassMethod {
			return status.Error(codes.Unimplemented, "there is no such method")
		}
		request := new(pb.LoginRequest)
		if err := stream.RecvMsg(request); err != nil {
			return err
		}
		if subtle.ConstantTimeCompare([]byte(request.GetNonce()), []byte(nonce)) != 1 {
			return status.Error(codes.NotFound, "the nonce is not that of this render")
		}
		return stream.SendMsg(&pb.Login{Username: login.Username, Password: login.Password})
	}
}

// loginVariables has the names and values that Argo CD gives.
func loginVariables(login source.Login, socket, nonce string) []Variable {
	all := []Variable{
		{"GIT_ASKPASS", "argocd"}, {"GIT_TERMINAL_PROMPT", "0"}, {"ARGOCD_BINARY_NAME", "argocd-git-ask-pass"},
		{"ARGOCD_ASK_PASS_SOCK", socket}, {"ARGOCD_GIT_ASKPASS_NONCE", nonce},
	}
	if login.Insecure {
		all = append(all, Variable{"GIT_SSL_NO_VERIFY", "true"})
	}
	switch {
	case login.BearerToken != "":
		all = append(all, Variable{"ARGOCD_GIT_BEARER_AUTH_HEADER", "Authorization: Bearer " + login.BearerToken})
	case login.ForceBasicAuth && login.Password != "":
		all = append(all, Variable{"ARGOCD_GIT_AUTH_HEADER", "Authorization: Basic " + basicAuth(login)})
	}
	return all
}

func basicAuth(login source.Login) string {
	return base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + login.Password))
}
