// Package protocol is what a mirror and its readers agree on: the Redis keys, the formats of the
// values under them, and which objects a mirror covers. Other versions of Oars read and write the
// same values, so keys and encodings can only be added, and only where not knowing them is a miss.
package protocol

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/store/seal"
)

// Format is the first byte of all that this package seals.
const Format = 1

// StaleAfter is the age at which a heartbeat no longer vouches for anything.
const StaleAfter = 5 * time.Second

var errFormat = errors.New("the value has an unknown format")

// Heartbeat says who mirrors a cluster, and how far its slices can be trusted.
type Heartbeat struct {
	Term    int64     `json:"term"`
	Owner   string    `json:"owner"`
	Started time.Time `json:"started"`
	// Epoch is new each time a mirror takes the fence. Slices of another epoch are void.
	Epoch string `json:"epoch"`
	// At shows that the mirror lives. All that it had seen by AsOf is in Redis; AsOf is zero until
	// the slices are consistent.
	At   time.Time `json:"at"`
	AsOf time.Time `json:"asOf,omitzero"`
	// PartialAsOf stands in for AsOf while kinds are first listed. The slices are then right about every
	// kind that is not Unknown, and none is complete.
	PartialAsOf time.Time `json:"partialAsOf,omitzero"`

	Discovery    string    `json:"catalog"`
	DiscoveredAt time.Time `json:"discoveredAt"`
	// Cluster and Tracking are the settings under which objects were sorted into slices.
	Cluster  string            `json:"cluster"`
	Tracking settings.Tracking `json:"tracking"`
	Trees    bool              `json:"trees,omitempty"`
	// Unknown gives the reason by scope.
	Unknown map[api.Key]string `json:"unknown,omitempty"`
}

// BeingListed is the one reason for an unknown kind that is not a failure.
const BeingListed = "the kind is being listed"

// Fresh allows for a clock that is ahead as much as for one that is behind.
func Fresh(t, now time.Time) bool { return now.Sub(t).Abs() < StaleAfter }

// WhyUnknown says why the mirror cannot vouch for a key, or gives "".
func (h *Heartbeat) WhyUnknown(key api.Key) string {
	if reason := h.Unknown[ScopeOf(key, "")]; reason != "" {
		return reason
	}
	return h.Unknown[ScopeOf(key, key.Namespace)]
}

// Head is written with every change to a slice.
type Head struct {
	Epoch string `json:"epoch"`
	// Serial grows with each write of the slice.
	Serial uint64 `json:"serial,omitempty"`
	// Objects and Nodes are the sums of the stamps in the slice and in its tree.
	Objects uint64 `json:"objects"`
	Nodes   uint64 `json:"nodes,omitempty"`
	// Watched sums what bears on sync status, so that the next mirror can tell what drifted in between.
	Watched uint64 `json:"watched,omitempty"`
	// Targets is the digest of the registered keys.
	Targets string      `json:"targets,omitempty"`
	Summary api.Summary `json:"summary"`
}

// Answer is what a record says about its key.
type Answer byte

// The answers. The zero Answer stands for no record.
const (
	Present Answer = iota + 1
	Absent
	// Behind is for an object that exists, but whose body is backed off or yet to be fetched.
	Behind
	// compressed stands for Present in a sealed record whose body is. A reader that does not know it
	// asks the API server for that object.
	compressed
)

// Record is one field of a slice or tree.
type Record struct {
	// Stamp is random and secret, and new at each write. So a field that is removed or put back to
	// an earlier value changes the sum in the head, and no other change can be chosen to offset it.
	Stamp   uint64
	Answer  Answer
	Version string // of the API
	RV      string
	Body    []byte
	// Compressed says that Body is.
	Compressed bool

	// decoded is shared by all who have the record, and takes about decodedBytes.
	decoded      *unstructured.Unstructured
	decodedBytes int
}

// Compress compresses the body of an object's record, which may be nil. A Secret's stays as it is,
// so that its size tells nothing about its content.
func (r *Record) Compress(key api.Key) {
	if r != nil && r.Answer == Present && key.GroupKind() != (schema.GroupKind{Kind: "Secret"}) {
		r.Body, r.Compressed = seal.Compress(r.Body), true
	}
}

// Object decodes the body of an object's record, or returns the object that KeepObject has.
func (r *Record) Object(key api.Key) (*unstructured.Unstructured, error) {
	if r.decoded != nil {
		return r.decoded, nil
	}
	obj, _, err := r.decode(key)
	return obj, err
}

// KeepObject makes the record and its copies hold their object, if they have one that can be decoded.
func (r *Record) KeepObject(key api.Key) {
	if r.Answer == Present {
		r.decoded, r.decodedBytes, _ = r.decode(key)
	}
}

// DropObject undoes KeepObject.
func (r *Record) DropObject() { r.decoded, r.decodedBytes = nil, 0 }

// Size is about how much memory the record takes.
func (r *Record) Size() int {
	const fixed = 300
	return fixed + len(r.Body) + r.decodedBytes
}

func (r *Record) decode(key api.Key) (_ *unstructured.Unstructured, size int, err error) {
	const mapBytes = 400
	body := r.Body
	if r.Compressed {
		if body, err = seal.Expand(body); err != nil {
			return nil, 0, err
		}
	}
	obj, err := Decode(key, r.Version, body)
	return obj, len(body) + mapBytes*bytes.Count(body, []byte(`{"`)), err
}

// Seal encodes and seals the record for one place in Redis.
func (r *Record) Seal(sealer *seal.Sealer, place string) []byte {
	answer := r.Answer
	if r.Compressed {
		answer = compressed
	}
	out := make([]byte, 0, 12+len(r.Version)+len(r.RV)+len(r.Body))
	out = binary.BigEndian.AppendUint64(append(out, Format, byte(answer)), r.Stamp)
	out = append(append(out, r.Version...), 0)
	out = append(append(out, r.RV...), 0)
	return sealer.Seal(place, append(out, r.Body...))
}

// OpenRecord is the reverse of Record.Seal.
func OpenRecord(sealer *seal.Sealer, place, sealed string) (Record, error) {
	data, err := open(sealer, place, sealed)
	if err != nil {
		return Record{}, err
	}
	if len(data) < 9 {
		return Record{}, errFormat
	}
	parts := bytes.SplitN(data[9:], []byte{0}, 3)
	if len(parts) != 3 {
		return Record{}, errFormat
	}
	rec := Record{
		Answer: Answer(data[0]), Stamp: binary.BigEndian.Uint64(data[1:]),
		Version: string(parts[0]), RV: string(parts[1]), Body: parts[2],
	}
	if rec.Answer == compressed {
		rec.Answer, rec.Compressed = Present, true
	}
	return rec, nil
}

// Request is a reader's message to the mirror.
type Request struct {
	App string    `json:"app"`
	At  time.Time `json:"at"`
	// Targets replaces the registered keys, unless it is nil.
	Targets []api.Key `json:"targets"`
	// Observed holds the versions ("" for absent) that the reader got from the API server for keys
	// that the mirror may not have been following yet. A difference triggers the Application.
	Observed map[api.Key]string `json:"observed,omitempty"`
	// Reply names the list on which the reader waits.
	Reply string `json:"reply,omitempty"`
	// Repair says that the slice is missing or broken.
	Repair bool `json:"repair,omitempty"`
	// Orphans names a namespace, whose orphans are to be the reply.
	Orphans string `json:"orphans,omitempty"`
}

// Write is what a worker did to one object. An empty Version says that the object is gone.
type Write struct {
	Version string    `json:"version,omitempty"`
	At      time.Time `json:"at"`
	// Term is set under SettledField alone. Writes that a mirror of this term had seen were forgotten,
	// so no mirror of an earlier term can be believed.
	Term int64 `json:"term,omitempty"`
}

// SealJSON encodes and seals a value for one place in Redis.
func SealJSON(sealer *seal.Sealer, place string, value any) []byte {
	return sealer.Seal(place, append([]byte{Format}, Encode(value)...))
}

// Encode is for the state cache's own types, which hold nothing that JSON cannot express.
func Encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("encoding %T: %w", value, err))
	}
	return data
}

// OpenJSON is the reverse of SealJSON.
func OpenJSON[T any](sealer *seal.Sealer, place, sealed string) (*T, error) {
	data, err := open(sealer, place, sealed)
	if err != nil {
		return nil, err
	}
	value := new(T)
	if err := api.Decode(data, value); err != nil {
		return nil, errFormat
	}
	return value, nil
}

func open(sealer *seal.Sealer, place, sealed string) ([]byte, error) {
	data, err := sealer.Open(place, []byte(sealed))
	if err != nil {
		return nil, err
	}
	if len(data) == 0 || data[0] != Format {
		return nil, errFormat
	}
	return data[1:], nil
}

// DigestOf is the digest of a value's JSON.
func DigestOf(value any) string {
	sum := sha256.Sum256(Encode(value))
	return hex.EncodeToString(sum[:16])
}

// DigestOfKeys does not depend on the order of the keys.
func DigestOfKeys(keys []api.Key) string {
	return DigestOf(slices.SortedFunc(slices.Values(keys), api.Key.Compare))
}

// AtLeast reports whether a resourceVersion is known to be the same as another, or later.
func AtLeast(version, other string) bool {
	a, errA := strconv.ParseUint(version, 10, 64)
	b, errB := strconv.ParseUint(other, 10, 64)
	return version == other || errA == nil && errB == nil && a >= b
}

// Decode sets the kind and API version, which the items of a list lack.
func Decode(key api.Key, version string, body []byte) (*unstructured.Unstructured, error) {
	obj := new(unstructured.Unstructured)
	if err := api.DecodeObjects(body, &obj.Object); err != nil {
		return nil, err
	}
	obj.SetGroupVersionKind(schema.GroupVersionKind{Group: key.Group, Version: version, Kind: key.Kind})
	return obj, nil
}
