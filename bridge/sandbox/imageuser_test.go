package sandbox

import "testing"

func TestImagesUserIsFoundByNameOrNumber(t *testing.T) {
	const passwd, group = "app:x:1000:1001::/home/app:/bin/sh\n", "staff:x:50:\n"
	for spec, want := range map[string]account{"app": {"app", "/home/app", 1000, 1001}, "1000:staff": {"app", "/home/app", 1000, 50}, "7": {uid: 7}, "7:8": {uid: 7, gid: 8}} {
		if got, err := findAccount(spec, passwd, group); got != want || err != nil {
			t.Errorf("%s is %+v, %v", spec, got, err)
		}
	}
	if _, err := findAccount("nobody", passwd, group); err == nil {
		t.Error("a user that the image lacks was taken for root")
	}
}
