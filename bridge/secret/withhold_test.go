package secret

import "testing"

func TestEveryCredentialUnderOneKeyStaysOutside(t *testing.T) {
	const a, b = "aaaa1111aaaa1111", "bbbb2222bbbb2222"
	env := map[string]string{"HEADERS": `{"Authorization":"Bearer ` + a + `","X-API-Key":"` + b + `"}`}
	args := []string{"--header", "Authorization: Bearer " + a, "--header", "X-API-Key: " + b}
	for _, key := range []string{"HEADERS", "--header"} {
		kept, unfit := Keep([]Route{{Key: key}}, args, env)
		if len(kept) != 2 || unfit != nil || kept[0].Real != a || kept[1].Real != b || kept[0].Fake == kept[1].Fake {
			t.Errorf("%s: kept %v, unfit %v", key, kept, unfit)
		}
	}
}
