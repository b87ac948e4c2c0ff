//! `canopy compare`.

use std::path::{Path, PathBuf};

use canopy_image::{
    Rgb,
    compare::{Difference, Score},
    file,
    finish::{Easel, ToneMap},
};

use crate::{Outcome, say};

#[derive(clap::Args)]
pub struct Arguments {
    /// The reference: a PNG or an EXR
    a: PathBuf,
    /// The image to judge, of the same kind and size
    b: PathBuf,
    /// Weighs each pixel by this image's brightness
    #[arg(long, value_name = "M")]
    mask: Option<PathBuf>,
    /// Writes a heat map of FLIP
    #[arg(short, long, value_name = "HEAT.png")]
    output: Option<PathBuf>,
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { a, b, mask, output, json }: &Arguments) -> Outcome {
    let ((reference, encoding), (test, test_encoding)) = (file::load(a)?, file::load(b)?);
    let weights = mask.as_deref().map(file::load).transpose()?.map(|(weights, _)| weights);
    let fits = |path: &Path, image: &Rgb| {
        let [own, wanted] = [image.size, reference.size].map(|size| format!("{}x{}", size.x, size.y));
        if own == wanted {
            Ok(())
        } else {
            Err(format!("{}: it is {own}, but {} is {wanted}", path.display(), a.display()))
        }
    };
    fits(b, &test)?;
    mask.as_deref().zip(weights.as_ref()).map(|(path, weights)| fits(path, weights)).transpose()?;
    if test_encoding != encoding {
        return Err(format!("{}: a PNG can only be compared with a PNG, and an EXR with an EXR", b.display()).into());
    }
    let difference = Difference::new(&reference, &test, encoding);
    let Score { flip, rmse } = difference
        .score(weights.as_ref())
        .ok_or_else(|| format!("{}: it is all black", mask.as_ref().unwrap_or(a).display()))?;
    if let Some(path) = output {
        let (heat, mut easel, mut rgba) = (difference.heat_map(), Easel::default(), Vec::new());
        easel.tone_map(&heat, &ToneMap::default());
        easel.write(&mut rgba);
        file::save(path, &heat, &rgba)?;
    }
    say(if *json {
        serde_json::json!({"flip": flip, "rmse": rmse}).to_string()
    } else {
        format!("flip {flip:.6}\nrmse {rmse:.6}")
    });
    Ok(())
}
