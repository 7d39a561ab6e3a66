package flatrun

import (
	"strings"
	"testing"
	"time"

	"flatrun/internal/values"
)

func TestStepsAndTheKVKeepAZone(t *testing.T) {
	const text = `{"At":"2027-03-01T09:30:00+01:00[Europe/Berlin]"}`
	step, err := Decode[struct{ At time.Time }](JSON(text))
	cx := &Context{}
	cx.Set("k", step)
	if err != nil || string(capture(step)) != text || string(cx.writes["k"]) != text {
		t.Errorf("captured %s and set %s, with %v", capture(step), cx.writes["k"], err)
	}
}

func TestFiredLosesNothing(t *testing.T) {
	fired := Fired{time.UnixMilli(5).UTC()}
	if text := string(Encode(fired)); text != "5" {
		t.Errorf("got %s", text)
	}
	type due struct {
		Fired
		Cents int
	}
	for words, value := range map[string]any{
		"would be lost in JSON": due{fired, 1},
		"whole milliseconds":    Fired{fired.Add(1)},
		"in UTC":                Fired{fired.In(time.FixedZone("", 3600))},
	} {
		if _, err := values.Encode(value); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got the error %v, and wanted one with %q", err, words)
		}
	}
}
