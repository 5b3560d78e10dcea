//! Finds a point's nearest center.

/// So many centers are measured at once, in the lanes of vector instructions.
const LANES: usize = 4;

/// For each block of centers, each of their features side by side. Spare lanes lie infinitely far away.
pub struct Centers(Vec<[f64; LANES]>);

impl Centers {
    pub fn new(centers: &[Vec<f64>]) -> Centers {
        let feature = |block: &[Vec<f64>], place: usize| {
            std::array::from_fn(|lane| block.get(lane).map_or(f64::INFINITY, |center| center[place]))
        };
        Centers(
            centers
                .chunks(LANES)
                .flat_map(|block| (0..block[0].len()).map(move |place| feature(block, place)))
                .collect(),
        )
    }

    /// The first of the nearest, and the squared distance to it.
    #[inline]
    pub fn nearest(&self, point: &[f64]) -> (usize, f64) {
        let (mut nearest, mut least) = (0, f64::INFINITY);
        for (place, block) in self.0.chunks_exact(point.len()).enumerate() {
            let mut distances = [0.0; LANES];
            for (value, centers) in point.iter().zip(block) {
                distances =
                    std::array::from_fn(|lane| distances[lane] + (value - centers[lane]) * (value - centers[lane]));
            }
            for (lane, distance) in distances.into_iter().enumerate() {
                nearest = std::hint::select_unpredictable(distance < least, place * LANES + lane, nearest);
                least = if distance < least { distance } else { least };
            }
        }
        (nearest, least)
    }
}
