package redact

import (
	"regexp"
	"strings"
)

var (
	// shortSSH matches user@host:path, which has no room for a password.
	shortSSH = regexp.MustCompile(`^(?:[^@/:\s]+@)?(?:[^@/:\s]+|\[[0-9a-fA-F:]+\]):[^@?]+$`)
	// notAPort matches a password that has lost its @.
	notAPort  = regexp.MustCompile(`^([^/:\[]*):[^/]*[^/\d][^/]*`)
	urlInText = regexp.MustCompile(`[a-zA-Z][a-zA-Z0-9+.-]*://[^\s"]*[^\s"'.,:;)\]` + "`]")
	// loginInDocument stops at a quote, so that it never spans two strings of JSON. A repoURL can lack its scheme.
	loginInDocument = regexp.MustCompile(`(://|repoURL[\\":' ]+)[^/@\s"]*:[^/\s"]*@|(https?://)[^/@\s"]+@`)
)

// URL returns a URL without its user, password and query. It works on the text, so that it also covers
// a URL that does not parse.
func URL(raw string) string {
	shown, _ := splitURL(raw)
	return shown
}

// URLs applies URL to each URL in a text.
func URLs(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return urlInText.ReplaceAllStringFunc(text, URL)
}

// Logins masks the user and password of each URL in JSON or YAML, and changes nothing else.
func Logins(document string) string {
	if !strings.Contains(document, "@") {
		return document
	}
	return loginInDocument.ReplaceAllString(document, "$1$2"+mask+"@")
}

// splitURL returns what may be shown of a URL, and the credentials that it holds.
func splitURL(raw string) (shown string, credentials []string) {
	scheme := ""
	if before, after, ok := strings.Cut(raw, "://"); ok && !strings.ContainsAny(before, "@?") {
		scheme, raw = before+"://", after
	} else if shortSSH.MatchString(raw) {
		return raw, nil
	}
	// An @ that follows a slash is a part of the path, unless a colon shows an unescaped password.
	if at := strings.LastIndex(raw, "@"); at >= 0 && !strings.HasPrefix(raw[at:], "@sha256:") {
		if user := raw[:at]; !strings.Contains(user, "/") || strings.ContainsAny(user, ":@") {
			credentials, raw = []string{user[strings.Index(user, ":")+1:]}, raw[at+1:]
		}
	}
	raw, query, _ := strings.Cut(raw, "?")
	if scheme != "" {
		raw = notAPort.ReplaceAllString(raw, "$1:"+mask)
	}
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(pair, "="); value != "" && name != "ref" && name != "version" {
			credentials = append(credentials, value)
		}
	}
	return scheme + raw, credentials
}
