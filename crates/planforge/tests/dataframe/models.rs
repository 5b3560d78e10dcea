//! Scalers and clustering from Rust.

use planforge::ml::{Pipeline, Stage};

use crate::fixture::{sales, sorted};

#[test]
fn a_pipeline_is_fitted_saved_and_loaded() {
    let (session, sales) = sales();
    let stages = [
        Stage::string_indexer("item", "kind"),
        Stage::vector_assembler(["units", "kind"], "raw").and_then(|own| own.with("handleInvalid", "skip")),
        Stage::min_max_scaler("raw", "features"),
        Stage::kmeans(2),
    ];
    let model = Pipeline { stages: stages.map(Result::unwrap).to_vec() }.fit(&session, &sales).unwrap();
    assert_eq!(model.stages[0].labels().unwrap(), [["tea", "jam", "oil"]]);
    assert_eq!(model.stages[2].original_range().unwrap(), (&[1.0, 0.0][..], &[8.0, 2.0][..]));

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model").display().to_string();
    model.save(&path, false).unwrap();
    assert_eq!(model.save(&path, false).unwrap_err().class(), "PATH_ALREADY_EXISTS");
    let loaded = Pipeline::load(&path).unwrap();
    assert_eq!(loaded.stages[3].cluster_centers(), model.stages[3].cluster_centers());
    let [before, after] = [model, loaded].map(|own| sorted(&session, &own.transform(&session, &sales).unwrap()));
    assert!(before == after && before.contains("[8.0,2.0] [1.0,1.0]"), "{before}\n{after}");
}

#[test]
fn a_wrong_parameter_is_named() {
    let error = Stage::kmeans(3).unwrap().with("maxIters", 5).unwrap_err();
    assert_eq!(error.help(), Some("did you mean `maxIter`?"));
    assert!(Stage::kmeans(1).unwrap_err().message().contains("from 2"));
}
