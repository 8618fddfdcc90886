package picture

import (
	"image/color"
	"io"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

const (
	pageWidth, pageHeight = 7 * vg.Inch, 4.5 * vg.Inch
	margin                = 12 // points
	dotsPerInch           = 144
)

// encode paints a white page and writes it.
func encode(w io.Writer, format string, width, height vg.Length, paint func(draw.Canvas)) error {
	var canvas vg.CanvasWriterTo = vgsvg.New(width, height)
	if format == "png" {
		canvas = vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(dotsPerInch))}
	}
	page := draw.New(canvas)
	page.SetColor(color.White)
	page.Fill(page.Rectangle.Path())
	paint(draw.Crop(page, margin, -margin, margin, -margin))
	if format == "png" {
		_, err := canvas.WriteTo(w)
		return err
	}
	var svg strings.Builder
	if _, err := canvas.WriteTo(&svg); err != nil {
		return err
	}
	_, err := svgMends.WriteString(w, svg.String())
	return err
}

// svgMends corrects what the plotting library writes. It calls an embedded PNG a JPEG, which strict viewers then leave
// blank, and it names a font that many machines lack.
var svgMends = strings.NewReplacer(
	`"data:image/jpg;`, `"data:image/png;`,
	"font-family:Liberation Sans;", "font-family:Liberation Sans,Arial,sans-serif;",
)
