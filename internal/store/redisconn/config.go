// Package redisconn turns a URL into Redis clients, and checks that a server will do.
//
//	redis://[USER:PASSWORD@]HOST[:PORT][/DB]
//	rediss://...                                       the same over TLS
//	redis+sentinel://[USER:PASSWORD@]HOST[:PORT],.../PRIMARY[/DB]
//	rediss+sentinel://...                              TLS to the sentinels and the primary
//
// With TLS, the options ca_file, cert_file, key_file and server_name may follow a "?"; with
// Sentinel, sentinel_username and sentinel_password. USER and PASSWORD are always the primary's.
// Redis Cluster is not supported. No error and no printed form of a Config shows a password.
package redisconn

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// Config says how to reach one Redis. It is immutable; get one from Parse.
type Config struct {
	addrs   []string // of the server, or of the sentinels
	primary string   // the name under which the sentinels know it
	db      int
	tls     *tls.Config

	user, sentinelUser string
	// Pointers, so that printing a struct that holds a Config shows only an address.
	password, sentinelPassword *string
}

const (
	dialTimeout = 3 * time.Second
	// ioTimeout bounds calls whose context has no earlier deadline.
	ioTimeout = 10 * time.Second
	// poolSize is a ceiling: connections are made as they are needed.
	poolSize = 32
	// Each connection has two buffers of bufferSize. Larger values pass them by.
	bufferSize = 8 << 10
	// RESP3 adds nothing that Oars uses, and a check for push messages to every call.
	protocol = 2
)

// WithPassword returns the Config with the primary's password replaced. An empty one changes nothing.
func (c Config) WithPassword(password string) Config {
	if password != "" {
		c.password = &password
	}
	return c
}

// WithSentinels returns the Config with a comma list of Sentinels in place of its one server. An empty list, or
// a Config that has its own, changes nothing.
func (c Config) WithSentinels(hosts, primary string) (_ Config, err error) {
	if hosts == "" || c.primary != "" {
		return c, nil
	}
	if primary == "" {
		return c, errors.New("the primary has no name")
	}
	c.primary = primary
	c.addrs, err = parseHosts(hosts, true)
	return c, err
}

// Open returns a new pool, which the caller closes. It does no I/O. Calls honour their context's
// deadline, and may be sent again after a lost reply.
func (c Config) Open() *redis.Client {
	if c.primary != "" {
		return redis.NewFailoverClient(&redis.FailoverOptions{
			MasterName: c.primary, SentinelAddrs: c.addrs,
			SentinelUsername: c.sentinelUser, SentinelPassword: orEmpty(c.sentinelPassword),
			Username: c.user, Password: orEmpty(c.password), DB: c.db, TLSConfig: c.tls.Clone(),
			DialTimeout: dialTimeout, DialerRetries: 1, ReadTimeout: ioTimeout, WriteTimeout: ioTimeout,
			ContextTimeoutEnabled: true, PoolSize: poolSize, Protocol: protocol, DisableIdentity: true,
			ReadBufferSize: bufferSize, WriteBufferSize: bufferSize,
		})
	}
	return redis.NewClient(&redis.Options{
		Addr: strings.Join(c.addrs, ","), Username: c.user, Password: orEmpty(c.password), DB: c.db, TLSConfig: c.tls.Clone(),
		DialTimeout: dialTimeout, DialerRetries: 1, ReadTimeout: ioTimeout, WriteTimeout: ioTimeout,
		ContextTimeoutEnabled: true, PoolSize: poolSize, Protocol: protocol, DisableIdentity: true,
		ReadBufferSize: bufferSize, WriteBufferSize: bufferSize,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
}

func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

// String returns the URL without passwords and options.
func (c Config) String() string {
	scheme, user, path := "redis", "", ""
	if c.tls != nil {
		scheme = "rediss"
	}
	if c.primary != "" {
		scheme, path = scheme+"+sentinel", "/"+url.PathEscape(c.primary)
	}
	if c.db != 0 {
		path += "/" + strconv.Itoa(c.db)
	}
	if c.user != "" {
		user = url.User(c.user).String() + "@"
	}
	return fmt.Sprintf("%s://%s%s%s", scheme, user, strings.Join(c.addrs, ","), path)
}

// LogValue logs a Config as its String.
func (c Config) LogValue() slog.Value { return slog.StringValue(c.String()) }
