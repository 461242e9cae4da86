package export

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
)

// Format is a file format, and the ending of its files.
type Format string

// The formats.
const (
	CSV     Format = "csv"
	Parquet Format = "parquet"
)

// rowGroup bounds the rows that a Parquet writer holds in memory.
const rowGroup = 100_000

// table writes rows of one struct type to one file. The fields' parquet tags
// name the columns in both formats, and a nil pointer is an unknown value.
// The first error sticks, and finish returns it.
type table struct {
	row     reflect.Type
	file    *safefile.File
	encoder encoder
	err     error
}

type encoder interface {
	Write(row any) error
	io.Closer
}

func createTable(path string, format Format, model any) *table {
	t := &table{row: reflect.TypeOf(model)}
	if t.file, t.err = safefile.Create(path, safefile.Shared); t.err != nil {
		return t
	}
	if format == CSV {
		t.encoder = newCSVEncoder(t.file, t.row)
	} else {
		t.encoder = parquetEncoder{parquet.NewWriter(t.file, parquet.SchemaOf(model),
			parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(rowGroup))}
	}
	return t
}

type parquetEncoder struct{ *parquet.Writer }

// Write replaces bytes that are not UTF-8, for which readers would refuse the whole file.
func (e parquetEncoder) Write(row any) error {
	values := e.Schema().Deconstruct(nil, row)
	for i, v := range values {
		if v.Kind() == parquet.ByteArray && !utf8.Valid(v.ByteArray()) {
			valid := parquet.ByteArrayValue(bytes.ToValidUTF8(v.ByteArray(), []byte("\ufffd")))
			values[i] = valid.Level(v.RepetitionLevel(), v.DefinitionLevel(), v.Column())
		}
	}
	_, err := e.WriteRows([]parquet.Row{values})
	return err
}

// finish writes out what the encoder holds.
func (t *table) finish() error {
	if t.file != nil {
		t.err = cmp.Or(t.err, t.encoder.Close())
	}
	return t.err
}

// columnsOf lists a row type's columns, in order.
func columnsOf(row reflect.Type) (fields []reflect.StructField, names []string) {
	for _, field := range reflect.VisibleFields(row) {
		if !field.Anonymous {
			name, _, _ := strings.Cut(field.Tag.Get("parquet"), ",")
			fields, names = append(fields, field), append(names, name)
		}
	}
	return fields, names
}

type csvEncoder struct {
	out    *csv.Writer
	fields []reflect.StructField
	cells  []string
}

func newCSVEncoder(w io.Writer, row reflect.Type) *csvEncoder {
	e := &csvEncoder{out: csv.NewWriter(w)}
	e.fields, e.cells = columnsOf(row)
	_ = e.out.Write(e.cells) // Close reports the error
	return e
}

func (e *csvEncoder) Write(row any) error {
	value := reflect.ValueOf(row)
	for i, field := range e.fields {
		e.cells[i] = cell(reflect.Indirect(value.FieldByIndex(field.Index)))
	}
	return e.out.Write(e.cells)
}

func (e *csvEncoder) Close() error {
	e.out.Flush()
	return e.out.Error()
}

func cell(v reflect.Value) string {
	switch v.Kind() {
	case reflect.Invalid:
		return ""
	case reflect.String:
		return inert(v.String())
	case reflect.Float64:
		return strconv.FormatFloat(v.Float(), 'f', -1, 64)
	}
	return fmt.Sprint(v.Interface())
}

// inert puts an apostrophe before whatever a spreadsheet would run as a formula.
// That is at the start of a cell, and also after a semicolon, where a
// spreadsheet in a decimal-comma locale starts a new cell.
func inert(text string) string {
	parts := strings.Split(human.Safe(text), ";")
	for i, part := range parts {
		start := strings.TrimLeftFunc(part, func(r rune) bool { return r == '"' || unicode.IsSpace(r) })
		if strings.IndexAny(start, "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
