//! Levels in dB as a false-colour image.

use base64::Engine;

/// The colours span at least this many decibels, so that noise alone looks like noise.
pub const MIN_RANGE_DB: f32 = 20.0;
/// The eye distinguishes no more, and each further bit makes the file larger.
const COLOUR_COUNT: u8 = 64;
/// From the floor to the peak, evenly spaced.
const COLOURS: [[f32; 3]; 5] = [
    [10.0, 14.0, 36.0],
    [28.0, 58.0, 122.0],
    [24.0, 140.0, 170.0],
    [120.0, 214.0, 150.0],
    [250.0, 246.0, 180.0],
];

/// A PNG file in Base64. `floor_quantile` of the levels, and those that are not finite or missing
/// from a short row, get the darkest colour.
pub fn encode_image(rows: &[Vec<f32>], floor_quantile: f32) -> Result<String, png::EncodingError> {
    let (floor, top) = find_floor_and_peak(rows.concat(), floor_quantile);
    let scale = f32::from(COLOUR_COUNT) / (top - floor).max(MIN_RANGE_DB);
    let to_pixel = |db: &f32| (((db - floor) * scale) as u8).min(COLOUR_COUNT - 1);
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let pixels: Vec<u8> = (rows.iter())
        .flat_map(|row| (0..width).map(move |column| row.get(column).map_or(0, to_pixel)))
        .collect();
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, rows.len() as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette((0..COLOUR_COUNT).flat_map(interpolate_colour).collect::<Vec<_>>());
    encoder.write_header()?.write_image_data(&pixels)?;
    Ok(base64::prelude::BASE64_STANDARD.encode(file))
}

fn interpolate_colour(level: u8) -> [u8; 3] {
    let position = f32::from(level) / f32::from(COLOUR_COUNT) * (COLOURS.len() - 1) as f32;
    let (below, above) = (COLOURS[position as usize], COLOURS[position as usize + 1]);
    std::array::from_fn(|channel| {
        (below[channel] + position.fract() * (above[channel] - below[channel])) as u8
    })
}

/// The level that `fraction` of the finite `levels` lie below, and the highest.
pub fn find_floor_and_peak(mut levels: Vec<f32>, fraction: f32) -> (f32, f32) {
    levels.retain(|level| level.is_finite());
    levels.sort_unstable_by(f32::total_cmp);
    let floor = levels.get((fraction * levels.len() as f32) as usize);
    (floor.copied().unwrap_or(0.0), levels.last().copied().unwrap_or(0.0))
}
