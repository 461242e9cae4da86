package intake

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// tarOf and zipOf take names and contents in turn.
func tarOf(members ...string) string {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for i := 0; i < len(members); i += 2 {
		_ = w.WriteHeader(&tar.Header{Name: members[i], Size: int64(len(members[i+1]))})
		_, _ = io.WriteString(w, members[i+1])
	}
	_ = w.Close()
	return b.String()
}

func zipOf(members ...string) string {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for i := 0; i < len(members); i += 2 {
		member, _ := w.Create(members[i])
		_, _ = io.WriteString(member, members[i+1])
	}
	_ = w.Close()
	return b.String()
}

func packed[W io.WriteCloser](text string, open func(io.Writer) (W, error)) string {
	var b bytes.Buffer
	w, _ := open(&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func gzipped(text string) string {
	return packed(text, func(w io.Writer) (*gzip.Writer, error) { return gzip.NewWriter(w), nil })
}

// walk returns each entry as "name=content" or "name: error".
func walk(t testing.TB, limits Limits, stdin string, names ...string) (got []string, err error) {
	t.Helper()
	var spool Spool
	defer spool.Close()
	w := Walker{Limits: limits, Stdin: strings.NewReader(stdin), StdinName: "in", Spool: &spool, Visit: func(e *Entry) error {
		var content []byte
		if e.Err == nil {
			content, e.Err = io.ReadAll(e.Content)
		}
		if e.Err != nil {
			got = append(got, filepath.ToSlash(e.Name)+": "+Explain(e.Err).Error())
		} else {
			got = append(got, filepath.ToSlash(e.Name)+"="+string(content))
		}
		return nil
	}}
	err = w.Walk(context.Background(), names)
	return got, err
}

func TestLayersComeOff(t *testing.T) {
	whole := tarOf("a", "1", "b", strings.Repeat("2", 2000))
	for name, test := range map[string]struct {
		input string
		want  []string
	}{
		"plain":         {"text", []string{"in=text"}},
		"empty":         {"", []string{"in: the file is empty"}},
		"zstd":          {packed("text", func(w io.Writer) (*zstd.Encoder, error) { return zstd.NewWriter(w) }), []string{"in=text"}},
		"tar.xz":        {packed(tarOf("d/a", "1"), xz.NewWriter), []string{"in/d/a=1"}},
		"nested":        {gzipped(tarOf("z", zipOf("a.gz", gzipped("1"), "t", tarOf("b", "2")), "c", "3")), []string{"in/z/a.gz=1", "in/z/t/b=2", "in/c=3"}},
		"paths go back": {tarOf("../../etc/a", "1", "/b", "2"), []string{"in/etc/a=1", "in/b=2"}},
		"a name twice":  {zipOf("a", "1", "a", "2"), []string{"in/a=1", "in/a (2)=2"}},
		"litter":        {zipOf("__MACOSX/._a", "x", "d/.DS_Store", "x", "d/a", "1"), []string{"in/d/a=1"}},
		"no member":     {zipOf(), []string{"in: the zip archive holds no file"}},
		"cut tar":       {whole[:2000], []string{"in/a=1", "in/b: it is cut short", "in: the tar archive cannot be read to its end: it is cut short"}},
		"cut gzip":      {gzipped("text")[:20], []string{"in: it is cut short"}},
	} {
		got, err := walk(t, DefaultLimits(), test.input, "-", "-")
		if diff := cmp.Diff(test.want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestLimits(t *testing.T) {
	limits := Limits{Files: 3, Depth: 2, Bytes: 1 << 20, Free: 100_000, Ratio: 50}
	large := strings.Repeat("line\n", 40_000)
	t.Chdir(t.TempDir())
	for name, test := range map[string]struct{ input, want string }{
		"at the count":    {tarOf("a", "1", "b", "2", "c", "3"), ""},
		"past the count":  {tarOf("a", "1", "b", "2", "c", "3", "d", "4"), "over 3 files"},
		"at the depth":    {gzipped(tarOf("a", "1")), ""},
		"past the depth":  {gzipped(tarOf("a", gzipped("1"))), "over 2 layers"},
		"large, as it is": {tarOf("a", large), ""},
		"dense stream":    {gzipped(large), "over 50 times its size"},
		"dense member":    {zipOf("a", large), "over 50 times its size"},
		"past the size":   {tarOf("a", strings.Repeat(large, 6)), "over 1.05 MB"},
	} {
		if err := os.WriteFile("input", []byte(test.input), 0o666); err != nil {
			t.Fatal(err)
		}
		_, err := walk(t, limits, "", "input")
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.MkdirAll("d/e", 0o777), os.WriteFile("d/a", []byte("1"), 0o666), os.WriteFile("d/e/b", []byte("2"), 0o666)); err != nil {
		t.Fatal(err)
	}
	want := []string{"d/e/b=2", "d/a=1"}
	if os.Symlink("..", "d/e/up") == nil {
		want = append(want, "d/e/up: a link to a folder, which is followed only if it is named")
	}
	got, err := walk(t, DefaultLimits(), "", "d/e/b", "d")
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	if got, err := walk(t, DefaultLimits(), "", "d", "missing"); err == nil || !strings.HasPrefix(err.Error(), "missing: ") || got != nil {
		t.Errorf("a missing input gave %v, after %q", err, got)
	}
}

func TestCancelEndsAQuietPipe(t *testing.T) {
	quiet, _ := io.Pipe()
	defer quiet.Close()
	ctx, cancel := context.WithCancel(context.Background())
	go cancel()
	w := Walker{Limits: DefaultLimits(), Stdin: quiet, Visit: func(*Entry) error { return nil }}
	if err := w.Walk(ctx, []string{"-"}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzWalk(f *testing.F) {
	f.Add(tarOf("a", "1", "z", zipOf("b", gzipped("2"))))
	f.Add(zipOf("t", tarOf("a", "1")))
	f.Add(gzipped("text"))
	f.Fuzz(func(t *testing.T, input string) {
		got, err := walk(t, Limits{Files: 100, Depth: 4, Bytes: 1 << 20, Free: 1 << 20, Ratio: 1}, input, "-")
		if err == nil && len(got) == 0 {
			t.Error("the input was neither listed nor refused")
		}
	})
}
