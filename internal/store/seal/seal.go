// Package seal compresses, encrypts and authenticates what Oars keeps in Redis.
//
// A value is bound to the place where it is stored, so one that is changed, or moved to another
// key, fails to open. Callers treat that as a miss. The key lives in a Kubernetes Secret, and
// replacing it loses nothing: Redis is filled again, and what a digest vouched for is judged afresh.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"sync/atomic"
)

// KeySize is the length of a sealing key in bytes.
const KeySize = 32

// A sealed value is the format byte, a salt, and AES-GCM output under a key derived from the salt.
// Random GCM nonces alone are safe for 2^32 values a key, which a large fleet writes within months.
const (
	plainFormat      = 1
	compressedFormat = 2
	saltSize         = 16
)

// ErrBroken is the error of a value that was not sealed for this place with the current key.
var ErrBroken = errors.New("the value was changed, moved or sealed with another key")

// Sealer seals and opens values with the current key. It is safe for concurrent use.
type Sealer struct {
	keys atomic.Pointer[keys]
}

type keys struct {
	seal, digest []byte
	id           string
}

// New returns a Sealer with the given key.
func New(key []byte) (*Sealer, error) {
	s := new(Sealer)
	return s, s.SetKey(key)
}

// NewRandom returns a Sealer whose key no other has.
func NewRandom() *Sealer { return must(New(newKey())) }

func newKey() []byte {
	key := make([]byte, KeySize)
	rand.Read(key)
	return key
}

// SetKey replaces the key. Values sealed before no longer open.
func (s *Sealer) SetKey(key []byte) error {
	if len(key) != KeySize {
		return fmt.Errorf("the sealing key has %d bytes, and needs %d", len(key), KeySize)
	}
	derive := func(use string) []byte { return must(hkdf.Expand(sha256.New, key, "oars "+use, KeySize)) }
	s.keys.Store(&keys{seal: derive("seal"), digest: derive("digest"), id: hex.EncodeToString(derive("id")[:8])})
	return nil
}

// KeyID names the current key without giving it away.
func (s *Sealer) KeyID() string { return s.keys.Load().id }

// Seal encrypts a value for one place: a Redis key, with the field if it is in a hash.
func (s *Sealer) Seal(place string, value []byte) []byte { return s.seal(plainFormat, place, value) }

// SealCompressed is Seal for a value that is worth compressing, such as JSON.
func (s *Sealer) SealCompressed(place string, value []byte) []byte {
	if len(value) > maxExpanded {
		return s.Seal(place, value)
	}
	return s.seal(compressedFormat, place, Compress(value))
}

func (s *Sealer) seal(format byte, place string, value []byte) []byte {
	out := make([]byte, 1+saltSize, 1+saltSize+len(value)+16)
	out[0] = format
	rand.Read(out[1:])
	return s.cipher(out).Seal(out, zeroNonce[:], value, []byte(place))
}

// Open returns the value that Seal or SealCompressed was given for the same place, or ErrBroken.
func (s *Sealer) Open(place string, sealed []byte) ([]byte, error) {
	if len(sealed) < 1+saltSize || sealed[0] != plainFormat && sealed[0] != compressedFormat {
		return nil, ErrBroken
	}
	value, err := s.cipher(sealed[:1+saltSize]).Open(nil, zeroNonce[:], sealed[1+saltSize:], []byte(place))
	if err == nil && sealed[0] == compressedFormat {
		value, err = Expand(value)
	}
	if err != nil {
		return nil, ErrBroken
	}
	return value, nil
}

// Digest returns 32 hex digits that identify the parts. Unlike a plain hash it can stand in a Redis
// key even if a part is a password: without the key, a guess cannot be tested against it.
func (s *Sealer) Digest(parts ...string) string {
	mac := hmac.New(sha256.New, s.keys.Load().digest)
	var framed []byte
	for _, part := range parts {
		framed = append(binary.AppendUvarint(framed[:0], uint64(len(part))), part...)
		mac.Write(framed)
	}
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// zeroNonce is safe because each derived key seals one value.
var zeroNonce [12]byte

// cipher takes the format byte and the salt. Any format but the first goes into the key, so that a
// value cannot be passed off as another format's.
func (s *Sealer) cipher(header []byte) cipher.AEAD {
	if header[0] == plainFormat {
		header = header[1:]
	}
	mac := hmac.New(sha256.New, s.keys.Load().seal)
	mac.Write(header)
	return must(cipher.NewGCM(must(aes.NewCipher(mac.Sum(nil)))))
}

// must is for constructors that fail only on a wrong key length or option, which the callers rule out.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
