package gh

import (
	"bytes"
	"compress/flate"
	"io"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	cacheBytes    = 4 << 20 // deflated: GitHub's JSON is mostly addresses, and shrinks about sevenfold
	entryOverhead = 256     // the list element, the map slot and the headers of the strings
)

// cacheKey keeps one installation from being shown what another was told.
type cacheKey struct {
	installation int64
	accept, url  string
}

// cached is an answer kept only so that GitHub can confirm it with a 304.
type cached struct {
	etag, link string
	deflated   []byte
}

func (e cached) body() ([]byte, error) {
	return io.ReadAll(flate.NewReader(bytes.NewReader(e.deflated)))
}

var deflaters = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // fails only for a level that does not exist
	return w
}}

func deflate(body []byte) []byte {
	w := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(w)
	var out bytes.Buffer // which takes every write
	w.Reset(&out)
	_, _ = w.Write(body)
	_ = w.Close()
	return bytes.Clone(out.Bytes())
}

// cache holds the most recently used answers, up to a number of bytes.
type cache struct {
	mu          sync.Mutex
	entries     *simplelru.LRU[cacheKey, cached]
	size, limit int
}

func newCache(limit int) *cache {
	c := &cache{limit: limit}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(key cacheKey, old cached) { c.size -= weigh(key, old) }) // fails only for a size below 1
	return c
}

func weigh(key cacheKey, entry cached) int {
	return entryOverhead + len(key.url) + len(entry.etag) + len(entry.link) + cap(entry.deflated)
}

func (c *cache) get(key cacheKey) (cached, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries.Get(key)
}

// put replaces the entry. One that would push out much of the rest is not kept.
func (c *cache) put(key cacheKey, entry cached) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	weight := weigh(key, entry)
	if entry.etag == "" || weight > c.limit/2 {
		return
	}
	c.entries.Add(key, entry)
	for c.size += weight; c.size > c.limit; {
		c.entries.RemoveOldest()
	}
}
