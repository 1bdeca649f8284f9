# crop -> disease -> other names. An alias belongs here only if it always means that disease;
# what one dataset means by a looser name is in datasets.yaml. Every crop also has `healthy`.
# Names match whatever their case, spacing and punctuation, and with or without the word "leaf".

# These can mark a folder as a class. healthy.yaml has the names that only rename a class.
healthy: [healthy, heathy, heathly, health]

crops:
  apple:
    diseases:
      scab: []
      black_rot: []
      cedar_apple_rust: [cedar rust]
  banana:
    aliases: [bananas]
    diseases:
      bacterial_soft_rot: []
      black_sigatoka: [black leaf streak]
      fusarium_wilt: [panama disease, panama]
      potassium_deficiency: []
      yellow_sigatoka: []
      aphids: []
      fruit_scarring_beetle: []
      pseudostem_weevil: []
  bean:
    aliases: [beans, common bean]
    diseases:
      angular_leaf_spot: []
      rust: []
  bell_pepper:
    aliases: [pepper bell, bellpepper, sweet pepper]
    diseases:
      bacterial_spot: []
  blueberry: {}
  cashew:
    diseases:
      anthracnose: []
      red_rust: []
      gummosis: [gumosis]
      leaf_miner: []
  cassava:
    diseases:
      bacterial_blight: [cbb]
      brown_spot: []
      brown_streak: [cbsd, brown streak disease]
      mosaic: [cmd, mosaic disease]
      green_mite: []
  cherry:
    aliases: [cherry including sour]
    diseases:
      powdery_mildew: []
  corn:
    aliases: [maize, corn maize]
    diseases:
      common_rust: []
      gray_leaf_spot: [grey leaf spot, cercospora leaf spot gray leaf spot]
      lethal_necrosis: [mln]
      northern_leaf_blight: [northern corn leaf blight, turcicum leaf blight]
      streak_virus: [msv]
      fall_armyworm: []
      grasshopper: [grasshoper]
      leaf_beetle: []
      leaf_spot: []
  grape:
    aliases: [grapes, grapevine]
    diseases:
      black_rot: []
      esca: [black measles, esca black measles, esca complex]
      leaf_blight: [isariopsis leaf spot, leaf blight isariopsis leaf spot]
      bacterial_leaf_spot: []
      brown_spot: []
      confounding: []
      dead_arm: []
      downy_mildew: []
      flavescence_doree: [flavescence dorée]
      grey_mould: [gray mold, grey mold]
      mites: [mite, erineum mite]
      powdery_mildew: []
  orange:
    diseases:
      citrus_greening: [huanglongbing, hlb, haunglongbing citrus greening]
  peach:
    diseases:
      bacterial_spot: []
  potato:
    diseases:
      early_blight: []
      late_blight: []
  raspberry: {}
  soybean:
    aliases: [soyabean, soya bean, soybeans]
  squash:
    diseases:
      powdery_mildew: []
  strawberry:
    diseases:
      leaf_scorch: []
  tomato:
    diseases:
      bacterial_spot: []
      early_blight: []
      late_blight: []
      leaf_mold: [leaf mould]
      mosaic_virus: []
      septoria_leaf_spot: []
      verticillium_wilt: [verticulium wilt]
      yellow_leaf_curl_virus: [yellowleaf curl virus, tylcv]
      leaf_blight: []
      leaf_curl: []
      spider_mites: [spider mites two spotted spider mite, two spotted spider mites]
      target_spot: []

# Crops without built-in classes, so that "Coffee rust" or a folder "rice" is seen to name a crop.
other_crops: [
  avocado, barley, cabbage, cacao, cauliflower, chickpea, chili, cocoa, coconut, coffee, cotton,
  cowpea, cucumber, eggplant, groundnut, guava, lemon, lettuce, mango, millet, okra, onion, papaya,
  peanut, pear, pomegranate, pumpkin, rice, sorghum, sugar_beet, sugarcane, sunflower,
  sweet_potato, tea, tobacco, watermelon, wheat,
]

# The multi-crop paper's 56 classes. It gives a count for each crop but no names.
multi_crop_paper:
  apple: [healthy, scab, black_rot, cedar_apple_rust]
  banana: [healthy, bacterial_soft_rot, black_sigatoka, fusarium_wilt, potassium_deficiency,
           yellow_sigatoka]
  bean: [healthy, angular_leaf_spot, rust]
  bell_pepper: [healthy, bacterial_spot]
  blueberry: [healthy]
  cashew: [healthy, anthracnose, red_rust]
  cassava: [healthy, bacterial_blight, brown_spot, brown_streak, mosaic]
  cherry: [healthy, powdery_mildew]
  corn: [healthy, common_rust, gray_leaf_spot, lethal_necrosis, northern_leaf_blight, streak_virus]
  grape: [healthy, black_rot, esca, leaf_blight]
  orange: [citrus_greening]
  peach: [healthy, bacterial_spot]
  potato: [healthy, early_blight, late_blight]
  raspberry: [healthy]
  soybean: [healthy]
  squash: [powdery_mildew]
  strawberry: [healthy, leaf_scorch]
  tomato: [healthy, bacterial_spot, early_blight, late_blight, leaf_mold, mosaic_virus,
           septoria_leaf_spot, verticillium_wilt, yellow_leaf_curl_virus]
