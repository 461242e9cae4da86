// Package anonymize replaces addresses, names and keys under one secret, in frames and in facts.
// Equal things stay equal and networks keep their prefixes, so the result gives the same findings.
package anonymize

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"sync"

	ipcrypt "github.com/jedisct1/go-ipcrypt"

	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
)

// maxRemembered bounds the addresses whose result is kept, at about 6 MB. Further ones are worked out each time.
const maxRemembered = 1 << 16

// Map is the replacement under one secret. It is safe for concurrent use on frames.
type Map struct {
	prefixKey, nameKey []byte
	numbers            cipher.Block

	mutex     sync.Mutex
	addresses map[[16]byte][16]byte
	// names holds the replacement of each host or file name seen, for the text that mentions it.
	names map[string]string
}

// New returns the map of a secret.
func New(secret []byte) *Map {
	numbers, _ := aes.NewCipher(keyed(secret, "numbers")) // fails only for a key of another size
	return &Map{
		prefixKey: keyed(secret, "prefixes"), nameKey: keyed(secret, "names"), numbers: numbers,
		addresses: map[[16]byte][16]byte{}, names: map[string]string{},
	}
}

// Random returns a map that nobody can make again.
func Random() *Map { return New([]byte(rand.Text())) }

// minSecret is the fewest characters of a key. A short one could be guessed from a few known addresses.
const minSecret = 16

// Load returns the map of the secret in a file. If there is no such file it makes one, and says so.
func Load(path string) (m *Map, made bool, err error) {
	text, err := os.ReadFile(path)
	if made = errors.Is(err, fs.ErrNotExist); made {
		text = []byte(rand.Text() + "\n")
		err = safefile.Write(path, safefile.Private, func(w io.Writer) error { _, err := w.Write(text); return err })
	}
	if err != nil {
		return nil, false, err
	}
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))); len(text) < minSecret {
		return nil, false, fmt.Errorf("%s: a key needs at least %d characters; name a new file to have one made", path, minSecret)
	}
	return New(text), made, nil
}

func keyed(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// prefixed is the one-to-one, prefix-preserving step. An IPv4-mapped address stays one.
func (m *Map) prefixed(address [16]byte) [16]byte {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	mapped, known := m.addresses[address]
	if !known {
		ip, _ := ipcrypt.EncryptIPPfx(address[:], m.prefixKey) // fails only for a key or an address of another size
		if mapped = [16]byte(ip.To16()); len(m.addresses) < maxRemembered {
			m.addresses[address] = mapped
		}
	}
	return mapped
}

// Address replaces an IP address or GID. One that is link-local stays so, since that explains a fault.
func (m *Map) Address(a netip.Addr) netip.Addr {
	if !a.IsValid() || a.IsUnspecified() {
		return a
	}
	own, mapped := a.As16(), m.prefixed(a.As16())
	if a.IsLinkLocalUnicast() && a.Unmap().Is4() {
		copy(mapped[:14], own[:])
	} else if a.IsLinkLocalUnicast() {
		copy(mapped[:8], "\xfe\x80\x00\x00\x00\x00\x00\x00")
	}
	if a.Is4() {
		return netip.AddrFrom16(mapped).Unmap()
	}
	return netip.AddrFrom16(mapped)
}

// Network replaces a prefix with the one that holds its addresses' replacements.
func (m *Map) Network(p netip.Prefix) netip.Prefix {
	if !p.IsValid() || p.Bits() == 0 {
		return p
	}
	return netip.PrefixFrom(m.Address(p.Addr()), p.Bits()).Masked()
}

// MAC replaces an Ethernet address with a locally administered one. Those that the standards fix stay.
func (m *Map) MAC(mac decode.MAC) decode.MAC {
	const group, local = 0x01, 0x02
	if mac == (decode.MAC{}) || bytes.HasPrefix(mac[:], []byte("\x01\x80\xc2\x00\x00")) || string(mac[:]) == "\xff\xff\xff\xff\xff\xff" {
		return mac
	}
	address := [16]byte{0xff, 0xff} // no host has such an address
	copy(address[2:], mac[:])
	address = m.prefixed(address)
	mapped := decode.MAC(address[2:])
	mapped[0] = mapped[0]&^group | mac[0]&group | local
	return mapped
}

// memory returns what replaces a remote key, and how far the addresses under that key move.
// Addresses keep their distances, by which NCCL's grants are known.
func (m *Map) memory(key uint32) (mapped uint32, shift uint64) {
	var block [aes.BlockSize]byte
	binary.BigEndian.PutUint32(block[:], key)
	m.numbers.Encrypt(block[:], block[:])
	const aligned = 1<<20 - 1
	return binary.BigEndian.Uint32(block[:]), binary.BigEndian.Uint64(block[8:]) &^ aligned
}

// tag is a short, keyed stand-in for a word. A single letter names nobody, and stays.
func (m *Map) tag(kind, word string) string {
	if len(word) <= 1 {
		return word
	}
	return kind + hex.EncodeToString(keyed(m.nameKey, word)[:4])
}

// Host replaces a host's name label by label, so that its short and long forms still agree.
func (m *Map) Host(name string) string {
	labels := strings.Split(name, ".")
	for i, label := range labels {
		labels[i] = m.tag("host-", strings.ToLower(label))
	}
	return strings.Join(labels, ".")
}

// File replaces a path with a bare name that has the same ending, if that is a format's.
func (m *Map) File(path string) string {
	ending := fileEnding.FindString(path)
	return m.tag("file-", strings.TrimSuffix(path, ending)) + ending
}

var fileEnding = regexp.MustCompile(`(\.(pcapng|pcap|json|txt|log|gz|zst))*$`)
