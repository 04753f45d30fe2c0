package secret

import (
	"slices"
	"strings"
)

// scanner finds the values that are given to secret names. It reads its text once, a name at a time.
type scanner struct {
	text  string
	at    int
	found []span

	// previous is the name before the one in hand.
	previous string
	// program is the latest name that is a key of secretOptions, until its command ends.
	program string
	// script says that the word in hand follows a flag such as -c, and so holds commands.
	script bool
	// simple says that the word in hand has had only names and equals signs, so that a value takes all the rest.
	simple bool
}

// scriptFlags take commands as their value.
var scriptFlags = []string{"-c", "-lc", "-ec", "-xc", "-ic", "--wrap", "--command"}

// secretOptions lists the options that take a secret in one program, and something harmless in others.
var secretOptions = map[string][]string{
	"curl":      {"-u", "-U", "-b", "--user", "--proxy-user"},
	"login":     {"-p"}, // of docker, podman, helm, az and others
	"sshpass":   {"-p"},
	"mysql":     {"-p"},
	"mysqldump": {"-p"},
	"mongosh":   {"-p"},
	"redis-cli": {"-a"},
	"http":      {"-a"},
}

// maskNamed masks the values of the flags, variables and keys that are named as secrets.
func maskNamed(text string) string {
	s := scanner{text: text, simple: true}
	for s.at < len(text) {
		if c := text[s.at]; !isNameByte(c) {
			s.punctuation(c)
			continue
		}
		from := s.at
		for s.at < len(text) && isNameByte(text[s.at]) {
			s.at++
		}
		name := text[from:s.at]
		s.name(name, from)
		s.previous = name
	}
	return replace(text, s.found)
}

func isNameByte(c byte) bool { return isAlphanumeric(c) || c == '_' || c == '-' || c == '.' }

func isAlphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

func (s *scanner) punctuation(c byte) {
	s.at++
	switch c {
	case 0:
		s.script = slices.Contains(scriptFlags, s.previous)
		s.simple = !s.script
	case '=':
		if s.simple && slices.Contains(scriptFlags, s.previous) {
			s.script, s.simple = true, false
		}
	case '+': // Hydra adds a key with it
	case ';', '|', '&', '\n':
		s.simple = false
		if s.script {
			s.program = ""
		}
	default:
		s.simple = false
	}
}

// byteAt returns a byte of the text, which is taken to have a boundary on either side.
func (s *scanner) byteAt(i int) byte {
	if i < 0 || i >= len(s.text) {
		return 0
	}
	return s.text[i]
}

// skip returns the offset of the first byte from i on that is not in a set. It gives up on a long run.
func (s *scanner) skip(i int, set string) int {
	const longestRun = 256
	for limit := min(i+longestRun, len(s.text)); i < limit && strings.IndexByte(set, s.text[i]) >= 0; {
		i++
	}
	return i
}

// name masks the value, if it is secret, of the name that began at an offset and has just been read.
func (s *scanner) name(name string, from int) {
	if secretOptions[name] != nil && s.byteAt(s.at) != ':' {
		s.program = name
	}
	switch {
	case s.option(name, from):
	case name == "login" && s.previous == "wandb":
		s.loginKey()
	case strings.HasSuffix(name, "login") && s.byteAt(s.at) == '(' && isQuote(s.byteAt(s.at+1)):
		s.take(s.value(s.at+1), certain)
	case name == "pass" && s.byteAt(s.at) == ':': // as OpenSSL takes a password
		s.assignment(name, from, certain)
	case name == "code" && (s.byteAt(from-1) == '?' || s.byteAt(from-1) == '&'):
		s.assignment(name, from, likely)
	default:
		s.named(name, from)
	}
}

// named masks the value of a name, as far as the name's own words call for that.
func (s *scanner) named(name string, from int) {
	level, reader := classify(name), s
	if level == unlikely { // a value that is not masked is read again, since it may hold names of its own
		reader = s.ahead(s.at)
	}
	if level != public && !reader.assignment(name, from, level) {
		reader.arguments(name, level)
	}
	if len(reader.found) > len(s.found) {
		s.found, s.at = reader.found, reader.at
	}
}

// option handles a name that is one of the program's secretOptions, and reports whether it is.
func (s *scanner) option(name string, from int) bool {
	i := slices.IndexFunc(secretOptions[s.program], func(option string) bool {
		return name == option || len(option) == 2 && strings.HasPrefix(name, option)
	})
	if i < 0 {
		return false
	}
	option := secretOptions[s.program][i]
	at := from + len(option)
	if option == name && s.byteAt(at) == '=' {
		at++
	} else if option == name {
		at = s.nextArgument(at)
	}
	if at < 0 {
		return true
	}
	v := s.value(at)
	if user, _, ok := strings.Cut(s.text[v.from:v.to], ":"); ok && option != "-p" && option != "-b" {
		v.from += len(user) + 1
	}
	s.take(v, certain)
	if s.program == "sshpass" {
		s.program = "" // the next -p is the port of ssh
	}
	return true
}

// loginKey masks the key of "wandb login", which may come after some flags.
func (s *scanner) loginKey() {
	for at, flags := s.at, 0; flags < 8; flags++ {
		if at = s.skip(at, " \t\x00"); !isNameByte(s.byteAt(at)) && !isQuote(s.byteAt(at)) {
			return
		}
		v := s.peek(at)
		if word := s.text[v.from:v.to]; !strings.HasPrefix(word, "-") && !strings.Contains(word, "://") {
			s.take(v, certain)
			return
		}
		at = s.skip(v.to, quotes)
	}
}

// assignment handles a name that is followed by = or :, as in a shell, a URL, JSON, Python or an HTTP header.
// It reports whether the name is.
func (s *scanner) assignment(name string, from int, level secrecy) bool {
	closed := s.skip(s.at, quotes+"]")
	sign := s.skip(closed, " ")
	at, spaced := sign+1, s.skip(sign+1, " \t")
	switch c := s.byteAt(sign); {
	case c == ',' && closed > s.at && isQuote(s.byteAt(spaced)): // the next item of a list, or of a call
		if v := s.peek(spaced); level == certain && !patterns().flag.MatchString(s.text[v.from:v.to]) {
			s.take(s.value(spaced), level)
		}
		return true
	case c == '=' && s.byteAt(at) == '=' && sign > closed: // a comparison
		return true
	case c == '=' && sign > closed:
		at = spaced
	case c == '=':
	case c != ':':
		return false
	case closed == s.at && (s.byteAt(from-1) == '/' || level != certain && spaced == at): // a path, a host or an image
		return true
	default:
		at = spaced
	}
	for _, scheme := range []string{"bearer ", "basic ", "token "} {
		if end := at + len(scheme); end < len(s.text) && strings.EqualFold(s.text[at:end], scheme) {
			at = end
		}
	}
	lower := strings.ToLower(name)
	switch {
	case isQuote(s.byteAt(at)), s.simple:
		s.take(s.value(at), level)
	case s.byteAt(sign) == ':' && (strings.HasSuffix(lower, "cookie") || strings.HasSuffix(lower, "authorization")):
		s.take(s.until(at, quotes+"\n"), level)
	case s.byteAt(from-1) == ';' && !s.script: // a field of a connection string
		s.take(s.until(at, ";"), level)
	default:
		s.take(s.value(at), level)
	}
	return true
}

// arguments masks what follows a secret flag, or the name in a command such as "aws configure set NAME VALUE".
func (s *scanner) arguments(name string, level secrecy) {
	if name[0] != '-' && s.previous != "set" && s.previous != "setenv" && name != "add-authtoken" {
		return
	}
	at := s.nextArgument(s.at)
	if at < 0 {
		return
	}
	s.take(s.value(at), level)
	// Servers accept several keys after one flag. After other flags, a further word is more often an operand.
	lower := strings.ToLower(name)
	several := strings.HasSuffix(lower, "s") && !strings.HasSuffix(lower, "ss") || strings.Contains(lower, "api")
	for level == certain {
		if at = s.nextArgument(s.skip(s.at, quotes)); at < 0 {
			return
		}
		v := s.peek(at)
		word := s.text[v.from:v.to]
		random := len(word) >= 12 && strings.ContainsAny(word, "0123456789") && !strings.Contains(word, ".")
		if word == "" || strings.ContainsAny(word, "/ ") || !several && !random && word != Masked {
			return
		}
		s.take(v, likely)
	}
}

// nextArgument returns where the argument after an offset begins, or -1 if there is none or it is a flag.
func (s *scanner) nextArgument(end int) int {
	at := end + 1
	if s.byteAt(end) != 0 {
		for at = s.skip(end, " \t"); at > end && strings.HasPrefix(s.text[at:], "\\\n"); {
			at = s.skip(at+2, " \t")
		}
		if at == end || strings.IndexByte(";&|<>\n\x00", s.byteAt(at)) >= 0 {
			return -1
		}
	}
	if at >= len(s.text) {
		return -1
	}
	if v := s.peek(at); patterns().flag.MatchString(s.text[v.from:v.to]) {
		return -1
	}
	return at
}

// take moves on past a value, and masks it if its name's secrecy calls for that.
func (s *scanner) take(v span, level secrecy) {
	if level.hides(s.text[v.from:v.to]) {
		s.found = append(s.found, v)
	}
	s.at = max(s.at, v.to)
}
