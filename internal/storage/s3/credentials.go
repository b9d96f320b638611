package s3

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"github.com/hosted-registry/hosted-registry/internal/storage"
)

const maxProfileSize = 64 << 10

// Credentials are either static keys or a role to assume with a web identity token.
type Credentials struct {
	AccessKeyID, SecretAccessKey, SessionToken string
	RoleARN                                    string
}

// profileKeys are all that a profile may hold. Others, such as
// credential_process and credential_source, run programs or reach for the
// identity of the machine.
var profileKeys = []string{
	"aws_access_key_id", "aws_secret_access_key", "aws_session_token",
	"role_arn", "role_session_name", "web_identity_token_file",
	"region", "sts_regional_endpoints", "output",
}

var (
	settingName = regexp.MustCompile(`^[a-z]+(_[a-z0-9]+)+$`)
	printable   = regexp.MustCompile(`^[!-~]+$`)
	roleARN     = regexp.MustCompile(`^arn:[a-z-]+:iam::[0-9]*:role/[\w+=,.@/-]+$`)
)

// ParseProfile reads the default profile of an AWS credentials file. Its
// errors never quote a value.
func ParseProfile(data []byte) (Credentials, error) {
	if len(data) > maxProfileSize {
		return Credentials{}, fmt.Errorf("the file is larger than %d KiB", maxProfileSize>>10)
	}
	file, err := ini.LoadSources(ini.LoadOptions{InsensitiveKeys: true, SpaceBeforeInlineComment: true, IgnoreContinuation: true}, data)
	if err != nil {
		return Credentials{}, errors.New("the file is not an AWS credentials file: each line must be a [profile], a key = value pair or a comment")
	}
	i := slices.IndexFunc(file.Sections(), func(s *ini.Section) bool {
		return strings.TrimSpace(strings.TrimPrefix(s.Name(), "profile ")) == "default"
	})
	if i < 0 {
		return Credentials{}, errors.New("the file has no [default] profile")
	}
	profile := file.Sections()[i]
	for _, key := range profile.KeyStrings() {
		if slices.Contains(profileKeys, key) {
			continue
		}
		if !settingName.MatchString(key) {
			key = "one of its lines" // It may be a stray piece of a secret.
		}
		return Credentials{}, fmt.Errorf("the profile may not use %.40s; it may hold only %s", key, strings.Join(profileKeys, ", "))
	}

	values := profile.KeysHash()
	if values["role_arn"] == "" {
		return StaticKeys(values["aws_access_key_id"], values["aws_secret_access_key"], values["aws_session_token"])
	}
	if values["web_identity_token_file"] != storage.TokenFile {
		return Credentials{}, errors.New("a profile with role_arn must set web_identity_token_file to " + storage.TokenFile)
	}
	return roleCredentials(values["role_arn"])
}

// roleCredentials returns credentials that assume a role with a web identity token.
func roleCredentials(arn string) (Credentials, error) {
	if len(arn) > 640 || !roleARN.MatchString(arn) {
		return Credentials{}, errors.New("the role must look like arn:aws:iam::111122223333:role/name")
	}
	return Credentials{RoleARN: arn}, nil
}

// StaticKeys returns credentials from keys as people store them, often with a
// final newline or a byte order mark.
func StaticKeys(accessKeyID, secretAccessKey, sessionToken string) (Credentials, error) {
	trim := func(s string) string { return strings.Trim(s, " \t\r\n\ufeff") }
	c := Credentials{AccessKeyID: trim(accessKeyID), SecretAccessKey: trim(secretAccessKey), SessionToken: trim(sessionToken)}
	if c.AccessKeyID == "" || c.SecretAccessKey == "" {
		return Credentials{}, errors.New("both an access key ID and a secret access key are needed")
	}
	if !printable.MatchString(c.AccessKeyID + c.SecretAccessKey + c.SessionToken) {
		return Credentials{}, errors.New("a key holds a space, a line break or a character outside ASCII")
	}
	return c, nil
}

// Profile returns static keys as an AWS credentials file.
func (c Credentials) Profile() []byte {
	return fmt.Appendf(nil, "[default]\naws_access_key_id = %s\naws_secret_access_key = %s\n", c.AccessKeyID, c.SecretAccessKey)
}
