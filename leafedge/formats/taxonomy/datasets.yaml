# The public datasets that leafedge knows. Fields are described in catalogue.py.
# A label maps to its class, to `drop` (this label is not used) or to `drop photo`.

plantvillage:
  title: PlantVillage
  country: USA
  credit: Hughes and Salathé 2015; Mohanty, Hughes and Salathé 2016
  licence: CC BY-SA 3.0
  source: https://github.com/spMohanty/PlantVillage-Dataset
  spellings: seen
  subset: '(^|/)color/'
  label_sets:
    - labels: &plantvillage
        Apple___Apple_scab: apple/scab
        Apple___Black_rot: apple/black_rot
        Apple___Cedar_apple_rust: apple/cedar_apple_rust
        Apple___healthy: apple/healthy
        Background_without_leaves: drop
        Blueberry___healthy: blueberry/healthy
        Cherry_(including_sour)___Powdery_mildew: cherry/powdery_mildew
        Cherry_(including_sour)___healthy: cherry/healthy
        Corn_(maize)___Cercospora_leaf_spot Gray_leaf_spot: corn/gray_leaf_spot
        Corn_(maize)___Common_rust_: corn/common_rust
        Corn_(maize)___Northern_Leaf_Blight: corn/northern_leaf_blight
        Corn_(maize)___healthy: corn/healthy
        Grape___Black_rot: grape/black_rot
        Grape___Esca_(Black_Measles): grape/esca
        Grape___Leaf_blight_(Isariopsis_Leaf_Spot): grape/leaf_blight
        Grape___healthy: grape/healthy
        Orange___Haunglongbing_(Citrus_greening): orange/citrus_greening
        Peach___Bacterial_spot: peach/bacterial_spot
        Peach___healthy: peach/healthy
        Pepper,_bell___Bacterial_spot: bell_pepper/bacterial_spot
        Pepper,_bell___healthy: bell_pepper/healthy
        Potato___Early_blight: potato/early_blight
        Potato___Late_blight: potato/late_blight
        Potato___healthy: potato/healthy
        Raspberry___healthy: raspberry/healthy
        Soybean___healthy: soybean/healthy
        Squash___Powdery_mildew: squash/powdery_mildew
        Strawberry___Leaf_scorch: strawberry/leaf_scorch
        Strawberry___healthy: strawberry/healthy
        Tomato___Bacterial_spot: tomato/bacterial_spot
        Tomato___Early_blight: tomato/early_blight
        Tomato___Late_blight: tomato/late_blight
        Tomato___Leaf_Mold: tomato/leaf_mold
        Tomato___Septoria_leaf_spot: tomato/septoria_leaf_spot
        Tomato___Spider_mites Two-spotted_spider_mite: tomato/spider_mites
        Tomato___Target_Spot: tomato/target_spot
        Tomato___Tomato_Yellow_Leaf_Curl_Virus: tomato/yellow_leaf_curl_virus
        Tomato___Tomato_mosaic_virus: tomato/mosaic_virus
        Tomato___healthy: tomato/healthy

plantdoc:
  title: PlantDoc
  country: India
  credit: Singh et al. 2020
  licence: CC BY 4.0
  source: https://github.com/pratikkayal/PlantDoc-Dataset
  spellings: seen
  label_sets:
    - labels:
        Apple Scab Leaf: apple/scab
        Apple leaf: apple/healthy
        Apple rust leaf: apple/cedar_apple_rust
        Bell_pepper leaf: bell_pepper/healthy
        Bell_pepper leaf spot: bell_pepper/bacterial_spot
        Blueberry leaf: blueberry/healthy
        Cherry leaf: cherry/healthy
        Corn Gray leaf spot: corn/gray_leaf_spot
        Corn leaf blight: corn/northern_leaf_blight
        Corn rust leaf: corn/common_rust
        Peach leaf: peach/healthy
        Potato leaf: potato/healthy
        Potato leaf early blight: potato/early_blight
        Potato leaf late blight: potato/late_blight
        Raspberry leaf: raspberry/healthy
        Soyabean leaf: soybean/healthy
        Soybean leaf: soybean/healthy
        Squash Powdery mildew leaf: squash/powdery_mildew
        Strawberry leaf: strawberry/healthy
        Tomato Early blight leaf: tomato/early_blight
        Tomato Septoria leaf spot: tomato/septoria_leaf_spot
        Tomato leaf: tomato/healthy
        Tomato leaf bacterial spot: tomato/bacterial_spot
        Tomato leaf late blight: tomato/late_blight
        Tomato leaf mosaic virus: tomato/mosaic_virus
        Tomato leaf yellow virus: tomato/yellow_leaf_curl_virus
        Tomato mold leaf: tomato/leaf_mold
        Tomato two spotted spider mites leaf: tomato/spider_mites
        grape leaf: grape/healthy
        grape leaf black rot: grape/black_rot

ibean:
  title: iBean
  country: Uganda
  credit: Makerere AI Lab and NaCRRI 2020
  licence: MIT
  source: https://github.com/AI-Lab-Makerere/ibean
  spellings: seen
  label_sets:
    - telltales: [bean_rust]
      labels:
        angular_leaf_spot: bean/angular_leaf_spot
        bean_rust: bean/rust
        healthy: bean/healthy

ccmt:
  title: CCMT
  country: Ghana
  credit: the authors of "Dataset for Crop Pest and Disease Detection"
  licence: CC BY 4.0 (reported)
  source: https://data.mendeley.com/datasets/bwh3zbpkpv
  spellings: second-hand
  subset: '(^|/)Raw Data/'
  label_sets:
    - telltales: [Cashew gumosis, Cassava green mite, Maize grasshoper, Tomato verticulium wilt]
      labels:
        Cashew anthracnose: cashew/anthracnose
        Cashew gumosis: cashew/gummosis
        Cashew healthy: cashew/healthy
        Cashew leaf miner: cashew/leaf_miner
        Cashew red rust: cashew/red_rust
        Cassava bacterial blight: cassava/bacterial_blight
        Cassava brown spot: cassava/brown_spot
        Cassava green mite: cassava/green_mite
        Cassava healthy: cassava/healthy
        Cassava mosaic: cassava/mosaic
        Maize fall armyworm: corn/fall_armyworm
        Maize grasshoper: corn/grasshopper
        Maize healthy: corn/healthy
        Maize leaf beetle: corn/leaf_beetle
        Maize leaf blight: corn/northern_leaf_blight
        Maize leaf spot: corn/leaf_spot
        Maize streak virus: corn/streak_virus
        Tomato healthy: tomato/healthy
        Tomato leaf blight: tomato/leaf_blight
        Tomato leaf curl: tomato/leaf_curl
        Tomato septoria leaf spot: tomato/septoria_leaf_spot
        Tomato verticulium wilt: tomato/verticillium_wilt

mak:
  title: MAK (Makerere beans, maize and cassava)
  country: Uganda
  credit: Makerere AI Lab
  licence: CC0 (reported)
  source: Harvard Dataverse, doi:10.7910/DVN/TCKVEW, DVN/LPGHKK and DVN/T4RB0B
  spellings: second-hand; the folders inside the maize and cassava archives are unconfirmed
  label_sets:
    - telltales: [als_1, als_2, ALS, bean_rust_1, bean_rust_2]
      labels:
        als_1: bean/angular_leaf_spot
        als_2: bean/angular_leaf_spot
        ALS: bean/angular_leaf_spot
        bean_rust_1: bean/rust
        bean_rust_2: bean/rust
        Bean Rust: bean/rust
        healthy_1: bean/healthy
        healthy_2: bean/healthy
    - telltales: [MLB_1, MLB_2]
      labels:
        Healthy_1: corn/healthy
        Healthy_2: corn/healthy
        MLB_1: corn/northern_leaf_blight
        MLB_2: corn/northern_leaf_blight
        MSV_1: corn/streak_virus
        MSV_2: corn/streak_virus
    - telltales: [cbsd-1, cbsd-2, cmd_001, cmd_002, cmd_003, cmd_004, cmd_005]
      labels:
        cbsd-1: cassava/brown_streak
        cbsd-2: cassava/brown_streak
        cmd_001: cassava/mosaic
        cmd_002: cassava/mosaic
        cmd_003: cassava/mosaic
        cmd_004: cassava/mosaic
        cmd_005: cassava/mosaic
        healthy_001: cassava/healthy
        healthy_002: cassava/healthy

nmaist:
  title: NMAIST (maize and banana)
  country: Tanzania
  credit: Nelson Mandela African Institution of Science and Technology
  licence: maize CC0 (reported); banana unconfirmed
  source: Harvard Dataverse, doi:10.7910/DVN/GDON8Q and DVN/LQUWXW
  spellings: second-hand
  label_sets:
    - telltales: [MLN, MSV_1, MSV_2]
      labels:
        HEATHLY: corn/healthy
        MLN: corn/lethal_necrosis
        MSV_1: corn/streak_virus
        MSV_2: corn/streak_virus
    - telltales: [BLACK SIGATOKA_1, BLACK SIGATOKA_2, BLACK SIGATOKA-3]
      labels:
        BLACK SIGATOKA_1: banana/black_sigatoka
        BLACK SIGATOKA_2: banana/black_sigatoka
        BLACK SIGATOKA-3: banana/black_sigatoka
        FUSARIUM WILT_1: banana/fusarium_wilt
        FUSARIUM WILT_2: banana/fusarium_wilt
        FUSARIUM WILT-3: banana/fusarium_wilt
        HEALTHY_1: banana/healthy
        HEALTHY_2: banana/healthy
        HEALTHY-3: banana/healthy

psfd-musa:
  title: PSFD-Musa
  country: India
  credit: the authors of PSFD-Musa
  licence: unconfirmed
  source: https://data.mendeley.com/datasets/4wyymrcpyz
  spellings: second-hand; the other variety folders are unconfirmed
  label_sets:
    - labels:
        RESIZED BACTERIAL SOFT ROT: banana/bacterial_soft_rot
        RESIZED BANANA APHIDS: banana/aphids
        RESIZED BANANA FRUIT- SCARRING BEETLE: banana/fruit_scarring_beetle
        RESIZED BLACK SIGATOKA: banana/black_sigatoka
        RESIZED PANAMA DISEASE: banana/fusarium_wilt
        RESIZED PSEUDOSTEM WEEVIL: banana/pseudostem_weevil
        RESIZED YELLOW SIGATOKA: banana/yellow_sigatoka
        POTASSIUM DEFICIENCY: banana/potassium_deficiency
        # A variety's name says nothing of its health.
        RESIZED JAHAJI LEAF: banana/jahaji_leaf
        RESIZED MALBHOG LEAF: banana/malbhog_leaf
      telltales: [RESIZED BLACK SIGATOKA, RESIZED PANAMA DISEASE, RESIZED YELLOW SIGATOKA,
                  RESIZED JAHAJI LEAF, RESIZED MALBHOG LEAF]

gvlid:
  title: GVLiD
  country: unconfirmed
  credit: the authors of "GVLiD GrapeVine Leaf identification of the Disease"
  licence: CC BY 4.0 (reported)
  source: https://data.mendeley.com/datasets/wkymf8bhcg
  spellings: second-hand
  extra_files: 'gvlid.*metadata\.(json|csv)$'  # reported to disagree with the folders
  label_sets:
    - &four_grape_classes
      telltales: [esca]
      labels:
        healthy: grape/healthy
        black rot: grape/black_rot
        esca: grape/esca
        leaf blight: grape/leaf_blight

ngld:
  title: NGLD (Niphad Grape Leaf Disease Dataset)
  country: India
  credit: the authors of the Niphad Grape Leaf Disease Dataset
  licence: CC BY 4.0 (reported)
  source: https://data.mendeley.com/datasets/8nnd2ypcv3
  spellings: second-hand
  folder: Niphad
  label_sets:
    - telltales: []
      labels:
        Bacterial Leaf Spot: grape/bacterial_leaf_spot
        Bacterial Rot: grape/bacterial_leaf_spot
        Downy Mildew: grape/downy_mildew
        Healthy Leaves: grape/healthy
        Powdery Mildew: grape/powdery_mildew

pdr2018:
  title: PDR2018
  country: China
  credit: AI Challenger 2018
  licence: unconfirmed
  source: the AI Challenger 2018 crop disease competition
  spellings: second-hand; only the grape classes are known
  label_sets:
    - labels:
        Grape heathy: grape/healthy
        Grape Black Rot Fungus general: grape/black_rot
        Grape Black Rot Fungus serious: grape/black_rot
        Grape Black Measles Fungus general: grape/esca
        Grape Black Measles Fungus serious: grape/esca
        Grape Leaf Blight Fungus general: grape/leaf_blight
        Grape Leaf Blight Fungus serious: grape/leaf_blight

new-plant-diseases:
  title: New Plant Diseases
  country: USA
  credit: an augmented copy of PlantVillage (Hughes and Salathé 2015)
  licence: unconfirmed
  source: Kaggle, "New Plant Diseases Dataset"
  spellings: second-hand
  label_sets:
    - labels: *plantvillage

gl-portugal:
  title: GL-Portugal
  country: Portugal
  credit: the authors of Zenodo record 17343473
  licence: unconfirmed
  source: https://zenodo.org/records/17343473
  spellings: second-hand; the healthy and downy mildew folders are unconfirmed
  subset: '(^|/)resized/'
  label_sets:
    - telltales: [Esca Complex, Erineum Mite]
      labels:
        Healthy: grape/healthy
        Healthy Leaves: grape/healthy
        Downy Mildew: grape/downy_mildew
        Powdery Mildew: grape/powdery_mildew
        Esca Complex: grape/esca
        Erineum Mite: grape/mites

hermos:
  title: HERMOS
  country: unconfirmed
  credit: the authors of HERMOS
  licence: CC BY 4.0 (reported)
  source: https://data.mendeley.com/datasets/j4xs3kh3fd
  spellings: second-hand
  label_sets:
    - telltales: [dead arm]
      labels:
        healthy: grape/healthy
        powdery mildew: grape/powdery_mildew
        downy mildew: grape/downy_mildew
        dead arm: grape/dead_arm
        dog: drop

ldd:
  title: LDD (leaf-only subset)
  country: unconfirmed
  credit: the authors of LDD
  licence: unconfirmed
  source: its authors; no address is confirmed
  spellings: second-hand
  needs_boxes: true
  label_sets:
    - labels:
        vl_black_rot: grape/black_rot
        vl_grey_mould: grape/grey_mould
        vl_powdery_mildew: grape/powdery_mildew
        vl_downy_mildew: grape/downy_mildew
        vines_leaf: drop
        accartocciamento_fogliare: drop
        malattia_esca: drop
        red_blotch_foglia: drop
        virosi_pinot_grigio: drop
        vines_grape: drop photo
        vg_black_rot: drop photo
        vg_grey_mould: drop photo
        vg_powdery_mildew: drop photo
        vg_downy_mildew: drop photo
        carie_bianca_grappolo: drop photo
        oidio_tralci: drop photo

fd-confounders:
  title: FD-Confounders (soft subset)
  country: unconfirmed
  credit: the authors of Mendeley dataset 3dr9r3w3jn
  licence: CC BY 4.0 (reported)
  source: https://data.mendeley.com/datasets/3dr9r3w3jn
  spellings: second-hand; the folder names are unconfirmed
  subset: '(^|[/_ -])soft([/_ -][^/]*)?/'
  label_sets:
    - telltales: [FD leaf, confounding leaf]
      labels:
        FD leaf: grape/flavescence_doree
        ESCA leaf: grape/esca
        confounding leaf: grape/confounding
        facteur confondant +: grape/confounding
        symptomatic bunch: drop
        symptomatic shoot: drop
        other: drop

gldd:
  title: GLDD (Grape Leaf Disease Dataset)
  country: USA
  credit: photos from PlantVillage (Hughes and Salathé 2015)
  licence: unconfirmed
  source: its authors; no address is confirmed
  spellings: unconfirmed
  label_sets: [*four_grape_classes]

gldd-augmented:
  title: GLDD Augmented
  country: unconfirmed
  credit: the authors of the Grape Leaf Disease Augmented Dataset
  licence: unconfirmed
  source: its authors; no address is confirmed
  spellings: unconfirmed
  label_sets: [*four_grape_classes]

glhcd:
  title: GLHCD (Grape Leaf Health Classification Dataset)
  country: unconfirmed
  credit: the authors of the Grape Leaf Health Classification Dataset
  licence: unconfirmed
  source: its authors; no address is confirmed
  spellings: unconfirmed
  label_sets:
    - telltales: []
      labels:
        healthy: grape/healthy
        brown spot: grape/brown_spot
        mites: grape/mites
        black rot: grape/black_rot
        downy mildew: grape/downy_mildew

grape-mildew:
  title: Mildew symptom dataset (2022 subset)
  country: unconfirmed
  credit: the authors of the Mildew symptom dataset
  licence: unconfirmed
  source: its authors; no address is confirmed
  spellings: unconfirmed
  subset: '(^|\D)2022(\D[^/]*)?/'
  label_sets:
    - telltales: []
      labels:
        downy mildew: grape/downy_mildew
        powdery mildew: grape/powdery_mildew
