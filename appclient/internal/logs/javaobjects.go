package logs

import (
	"encoding/binary"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// The tags of Java's object serialization stream.
const (
	tagNull       = 0x70
	tagReference  = 0x71
	tagClass      = 0x72
	tagObject     = 0x73
	tagString     = 0x74
	tagArray      = 0x75
	tagBlock      = 0x77
	tagEndOfBlock = 0x78
	tagLongBlock  = 0x7a
	tagEnum       = 0x7e

	javaStreamHeader = 0xaced0005
	firstHandle      = 0x7e0000
	hasWriteMethod   = 0x01 // a class's flag: its fields are followed by data of its own

	maxJavaDepth   = 32
	maxJavaFields  = 64
	maxJavaHandles = 4 * maxLogFiles
)

// A javaValue is a string, a number or a class. Any other value is the zero javaValue.
type javaValue struct {
	text   string
	number int64
	class  *javaClass
}

type javaFields map[string]javaValue

type javaClass struct {
	name   string
	flags  int64
	fields []javaField
	parent *javaClass
	depth  int // the number of classes from this one up; 0 until it has been read
}

type javaField struct {
	kind byte
	name string
}

// A javaReader reads serialized objects as plain data.
type javaReader struct {
	data    []byte
	handles []javaValue
	depth   int
	failed  bool
	visit   func(class string, fields javaFields)
}

// readJavaObjects reads one serialized object, and visits it and each object in
// it, inner ones first.
func readJavaObjects(data []byte, visit func(class string, fields javaFields)) error {
	r := javaReader{data: data, visit: visit}
	r.failed = r.number(4) != javaStreamHeader
	if r.value(); r.failed {
		return fmt.Errorf("%w: its index cannot be read at byte %d", errDamaged, len(data)-len(r.data))
	}
	return nil
}

func (r *javaReader) bytes(n int64) []byte {
	if r.failed = r.failed || n < 0 || n > int64(len(r.data)); r.failed {
		return nil
	}
	b := r.data[:n]
	r.data = r.data[n:]
	return b
}

// number reads size bytes. Only a number of 8 bytes can be negative.
func (r *javaReader) number(size int64) int64 {
	var b [8]byte
	copy(b[8-size:], r.bytes(size))
	return int64(binary.BigEndian.Uint64(b[:]))
}

func (r *javaReader) text() string { return fromModifiedUTF8(string(r.bytes(r.number(2)))) }

// remember gives v the next handle, by which later values refer to it.
func (r *javaReader) remember(v javaValue) javaValue {
	r.failed = r.failed || len(r.handles) >= maxJavaHandles
	r.handles = append(r.handles, v)
	return v
}

func (r *javaReader) value() javaValue {
	r.depth++
	defer func() { r.depth-- }()
	r.failed = r.failed || r.depth > maxJavaDepth
	switch r.number(1) {
	case tagNull:
	case tagReference:
		if i := r.number(4) - firstHandle; i >= 0 && i < int64(len(r.handles)) {
			return r.handles[i]
		}
		r.failed = true
	case tagString:
		return r.remember(javaValue{text: r.text()})
	case tagClass:
		return r.class()
	case tagObject:
		class, fields := r.classOfValue(), javaFields{}
		if r.fields(class, fields); !r.failed {
			r.visit(class.name, fields)
		}
	case tagArray:
		name := r.classOfValue().name + "  " // such as [J; the padding makes a short one fail below
		for n := r.number(4); n > 0 && !r.failed; n-- {
			r.field(name[1])
		}
	case tagEnum:
		r.classOfValue()
		r.value()
	case tagBlock:
		r.bytes(r.number(1))
	case tagLongBlock:
		r.bytes(r.number(4))
	default:
		r.failed = true
	}
	return javaValue{}
}

// classOfValue reads the class with which an object, array or constant starts, and counts that value's handle.
func (r *javaReader) classOfValue() *javaClass {
	class := r.value().class
	r.remember(javaValue{})
	if class == nil || class.depth == 0 {
		r.failed = true
		return &javaClass{}
	}
	return class
}

func (r *javaReader) class() javaValue {
	class := &javaClass{name: r.text()}
	r.number(8) // serialVersionUID
	v := r.remember(javaValue{class: class})
	class.flags = r.number(1)
	n := r.number(2)
	for r.failed = r.failed || n > maxJavaFields; n > 0 && !r.failed; n-- {
		field := javaField{kind: byte(r.number(1)), name: r.text()}
		if field.kind == 'L' || field.kind == '[' {
			r.value() // the name of its type
		}
		class.fields = append(class.fields, field)
	}
	r.block()
	depth := 1
	if parent := r.value().class; parent != nil {
		r.failed = r.failed || parent.depth == 0 || parent.depth >= maxJavaDepth
		class.parent, depth = parent, parent.depth+1
	}
	class.depth = depth
	return v
}

// fields reads an object's data, that of its most distant ancestor first.
func (r *javaReader) fields(class *javaClass, into javaFields) {
	if class == nil || r.failed {
		return
	}
	r.fields(class.parent, into)
	for _, field := range class.fields {
		into[field.name] = r.field(field.kind)
	}
	if class.flags&hasWriteMethod != 0 {
		r.block()
	}
}

func (r *javaReader) field(kind byte) javaValue {
	switch kind {
	case 'L', '[':
		return r.value()
	case 'B', 'Z':
		return javaValue{number: r.number(1)}
	case 'C', 'S':
		return javaValue{number: r.number(2)}
	case 'I', 'F':
		return javaValue{number: r.number(4)}
	case 'J', 'D':
		return javaValue{number: r.number(8)}
	}
	r.failed = true
	return javaValue{}
}

// block reads values up to an end tag. Collections keep their elements there.
func (r *javaReader) block() {
	for !r.failed && (len(r.data) == 0 || r.data[0] != tagEndOfBlock) {
		r.value()
	}
	r.bytes(1)
}

// fromModifiedUTF8 mends the characters beyond U+FFFF, which Java writes as two
// surrogates of three bytes each.
func fromModifiedUTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	var units []uint16
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if size == 1 && s[0] == 0xed && len(s) >= 3 {
			units, size = append(units, 0xd000|uint16(s[1]&0x3f)<<6|uint16(s[2]&0x3f)), 3
		} else {
			units = utf16.AppendRune(units, r)
		}
		s = s[size:]
	}
	return string(utf16.Decode(units))
}
