package cluster

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Transient reports whether an error means that the server could not be asked, or could not say:
// the network, a deadline, throttling, a fence or a cancellation. Any other error is an answer.
// After a transient error a write may or may not have happened.
func Transient(err error) bool {
	var answer apierrors.APIStatus
	if errors.As(err, &answer) {
		status := answer.Status()
		return overloaded(int(status.Code)) || apierrors.IsServerTimeout(err) || storageFailed(int(status.Code), status.Message)
	}
	var request *url.Error
	return errors.As(err, &request) && request.Op != "parse" ||
		errors.As(err, new(*net.OpError)) || errors.As(err, new(*troubleError)) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ErrFenced)
}

// TooLarge recognises the three limits that a write can meet: the API server's, etcd's and that of
// the gRPC client between them. Only the first has a status code of its own.
func TooLarge(err error) bool {
	return err != nil && (apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), "request is too large") || strings.Contains(err.Error(), "message larger than max"))
}

func overloaded(code int) bool {
	return code == http.StatusTooManyRequests || code >= http.StatusBadGateway && code <= http.StatusGatewayTimeout
}

// storageFailed recognises an election in etcd, which the API server passes on as a bare 500.
func storageFailed(code int, message string) bool {
	return code == http.StatusInternalServerError &&
		(strings.Contains(message, "etcdserver: request timed out") || strings.Contains(message, "etcdserver: leader changed"))
}
