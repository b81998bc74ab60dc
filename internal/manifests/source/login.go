package source

import (
	"context"
	"errors"
	"net/http"
	"strings"
)

// Login is what another program needs to be let into a repository over HTTP. The zero value is anonymous.
type Login struct {
	Username, Password, BearerToken string
	// Insecure and ForceBasicAuth are as in the repository's Secret.
	Insecure, ForceBasicAuth bool
}

// Login returns a repository's password, or a current token in place of its GitHub App's key or its cloud
// identity. It is an error if more is needed to get in.
func (s *Store) Login(ctx context.Context, ref Ref) (Login, error) {
	r, err := s.remote(ref)
	switch {
	case err != nil:
		return Login{}, err
	case r.address.Scheme == "ssh":
		return Login{}, errors.New("an sshPrivateKey is not passed on")
	case r.access.TLSClientKey != "":
		return Login{}, errors.New("a tlsClientCertKey is not passed on")
	case r.cloud != nil && r.transport != viaGit:
		return Login{}, errors.New("a registry's cloud identity is not passed on")
	}
	ctx, cancel := context.WithTimeout(ctx, s.limits.listing)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.address.String(), nil)
	if err == nil {
		err = r.authorize(request)
	}
	if err != nil {
		return Login{}, r.explain(ctx, "the login to "+r.name, err)
	}
	login := Login{Insecure: r.access.Insecure, ForceBasicAuth: r.access.ForceBasicAuth}
	login.Username, login.Password, _ = request.BasicAuth()
	if token, ok := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer "); ok {
		login.BearerToken = token
	}
	return login, nil
}
