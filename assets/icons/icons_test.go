package icons

import (
	"bytes"
	"image"
	"image/png"
	"testing"
)

func decode(t *testing.T, data []byte) image.Image {
	t.Helper()
	img, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return img
}

func TestIconsDifferInOutlineAlone(t *testing.T) {
	all := []Icon{Protected, Attention, Paused}
	for i, icon := range all {
		if !bytes.HasPrefix(icon.ICO(), []byte{0, 0, 1, 0}) {
			t.Errorf("%s has no Windows icon", icon)
		}
		for _, form := range []func(Icon) []byte{Icon.PNG, Icon.Template} {
			a, b := decode(t, form(icon)), decode(t, form(all[(i+1)%len(all)]))
			size, different := a.Bounds().Dx(), 0
			for p := range size * size {
				_, _, _, alphaA := a.At(p%size, p/size).RGBA()
				_, _, _, alphaB := b.At(p%size, p/size).RGBA()
				if (alphaA > 0x8000) != (alphaB > 0x8000) {
					different++
				}
			}
			if different < size*size/10 {
				t.Errorf("%s differs from the next icon in only %d of %d pixels", icon, different, size*size)
			}
		}
	}
}
