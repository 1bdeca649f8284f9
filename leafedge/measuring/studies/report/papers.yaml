# The papers' figures as printed, under leafedge's names: paper -> the study's table that they
# stand in. In a table's text, a dot heads each column of names, a comma joins the names of a column
# of figures, and a hyphen is an empty cell.

# "Multi-Crop Leaf Disease Recognition: A Unified Benchmark and Cross-Region Study"
multi-crop:
  datasets:
    caption: Table I
    tables:
    - text: |
        .            photos  crops
        plantvillage 54,306  14
        ccmt         24,881  4
        mak          46,156  3
        nmaist       34,345  2
        psfd-musa    5,170   1
        plantdoc     2,569   13
        all          167,427 18
  crop_coverage:
    caption: Table II
    tables:
    - text: |
        .           classes plantvillage plantdoc ccmt mak nmaist psfd-musa
        apple       4       ✓            ✓        -    -   -      -
        bell_pepper 2       ✓            ✓        -    -   -      -
        blueberry   1       ✓            ✓        -    -   -      -
        cherry      2       ✓            ✓        -    -   -      -
        corn        6       ✓            ✓        ✓    ✓   ✓      -
        grape       4       ✓            ✓        -    -   -      -
        orange      1       ✓            -        -    -   -      -
        peach       2       ✓            ✓        -    -   -      -
        potato      3       ✓            ✓        -    -   -      -
        soybean     1       ✓            ✓        -    -   -      -
        raspberry   1       ✓            ✓        -    -   -      -
        strawberry  2       ✓            ✓        -    -   -      -
        squash      1       ✓            ✓        -    -   -      -
        tomato      9       ✓            ✓        ✓    -   -      -
        cassava     5       -            -        ✓    ✓   -      -
        bean        3       -            -        -    ✓   -      -
        cashew      3       -            -        ✓    -   -      -
        banana      6       -            -        -    -   ✓      ✓
  regions:
    caption: Table III, of a fine-tuned ResNet-18 on the full datasets; it pools six of them
    tables:
    - text: |
        .            .            flat,crop   flat,disease hilead,crop hilead,disease
        plantvillage plantvillage 99.39±0.11  98.91±0.24   99.67±0.11  99.07±0.20
        plantvillage plantdoc     23.29±1.36  11.46±1.10   24.11±1.38  12.88±1.49
        plantdoc     plantvillage 40.93±1.74  31.87±1.23   43.05±3.24  34.08±2.15
        plantdoc     plantdoc     73.91±1.64  57.37±1.67   75.64±1.81  58.09±2.38
        all          plantvillage 94.07±4.61  96.60±1.31   99.63±0.09  98.87±0.23
        all          plantdoc     56.58±1.92  37.93±1.29   60.51±1.46  39.64±1.63
        all          ccmt         57.87±7.48  53.33±4.94   59.12±12.16 55.87±3.80
        all          mak          70.44±18.87 50.49±15.48  66.89±10.28 55.37±11.50
        all          nmaist       99.68±0.13  58.55±9.28   99.82±0.12  63.09±9.71
        all          psfd-musa    89.97±20.06 95.77±8.19   100.00±0.00 99.58±0.21
  per_crop:
    caption: Table IV, of a fine-tuned ResNet-18 on the full datasets; it pools six of them
    tables:
    - text: |
        .           .            hilead,crop hilead,disease
        apple       plantvillage 99.76±0.05  99.73±2.42
        apple       plantdoc     76.64±1.15  52.12±0.12
        banana      nmaist       99.83±0.08  49.38±0.19
        banana      psfd-musa    100.00±0.00 66.38±0.14
        bell_pepper plantvillage 99.72±0.04  99.66±0.22
        bell_pepper plantdoc     60.03±3.70  67.95±5.52
        cherry      plantvillage 99.90±0.05  99.92±0.11
        cherry      plantdoc     49.72±8.32  33.60±3.73
        blueberry   plantvillage 98.37±0.89  100±0.00
        blueberry   plantdoc     65.12±4.63  83.89±3.07
        bean        mak          99.89±0.05  92.36±0.24
        corn        plantvillage 99.99±0.03  64.60±0.22
        corn        plantdoc     97.55±0.57  36.30±2.26
        corn        ccmt         99.81±0.11  55.16±0.77
        corn        mak          99.94±0.05  49.03±0.24
        corn        nmaist       99.79±0.10  48.75±0.20
        grape       plantvillage 99.99±0.02  99.72±0.11
        grape       plantdoc     77.52±3.11  37.38±1.25
        peach       plantvillage 99.89±0.07  99.44±0.40
        peach       plantdoc     76.66±4.37  42.95±2.77
        orange      plantvillage 99.94±0.04  99.96±0.03
        potato      plantvillage 98.29±0.73  98.36±0.99
        potato      plantdoc     52.95±6.14  33.15±8.39
        strawberry  plantvillage 99.97±0.06  100.0±0.00
        strawberry  plantdoc     87.82±4.28  48.04±0.69
        tomato      plantvillage 99.72±0.09  86.10±0.27
        tomato      plantdoc     76.47±2.94  37.09±1.99
        tomato      ccmt         99.57±0.13  41.45±1.24
        soybean     plantvillage 99.62±0.19  99.61±0.19
        soybean     plantdoc     61.69±14.54 63.26±14.8
        raspberry   plantvillage 99.86±0.27  99.86±0.27
        raspberry   plantdoc     76.07±4.68  82.22±3.91
        squash      plantvillage 99.97±0.05  99.97±0.05
        squash      plantdoc     94.35±1.14  95.17±1.70
        cassava     ccmt         99.57±0.16  76.36±0.49
        cassava     mak          99.84±0.10  56.51±0.64
        cashew      ccmt         99.71±0.09  98.77±0.14

# "A Dataset-Centric Benchmark of Deep Learning Methods for Grape Leaf Disease Classification and
# Detection"
grape:
  datasets:
    caption: Tables 1 and 3, and section 3.2.1
    tables:
    - text: |
        .                  photos classes size      splits
        gvlid              3,477  4       1080x1080 no
        ngld               2,726  4       256x256   no
        plantvillage       4,062  4       256x256   no
        pdr2018            3,167  4       varying   yes
        gldd               1,598  4       256x256   yes
        gldd-augmented     18,054 4       600x800   yes
        glhcd              21,007 5       varying   no
        new-plant-diseases 9,027  4       256x256   yes
        gl-portugal        5,267  5       1024x1024 no
    # HERMOS is described in section 3.2.1.
    - text: |
        .              photos classes boxes  size
        grape-mildew   1,404  2       24,775 varying
        ldd            716    4       9,231  varying
        fd-confounders 632    3       28,038 2448x2048
        hermos         490    4       13,852 -
  class_coverage:
    caption: Tables 2 and 4
    tables:
    - text: |
        .                         gvlid ngld plantvillage pdr2018 gldd gldd-augmented glhcd new-plant-diseases gl-portugal
        grape/healthy             ✓     ✓    ✓            ✓       ✓    ✓              ✓     ✓                  ✓
        grape/black_rot           ✓     -    ✓            ✓       ✓    ✓              ✓     ✓                  -
        grape/esca                ✓     -    ✓            ✓       ✓    ✓              -     ✓                  ✓
        grape/leaf_blight         ✓     -    ✓            ✓       ✓    ✓              -     ✓                  -
        grape/downy_mildew        -     ✓    -            -       -    -              ✓     -                  ✓
        grape/powdery_mildew      -     ✓    -            -       -    -              -     -                  ✓
        grape/bacterial_leaf_spot -     ✓    -            -       -    -              -     -                  -
        grape/brown_spot          -     -    -            -       -    -              ✓     -                  -
        grape/mites               -     -    -            -       -    -              ✓     -                  ✓
    - text: |
        .                       grape-mildew ldd fd-confounders
        grape/downy_mildew      ✓            ✓   -
        grape/powdery_mildew    ✓            ✓   -
        grape/black_rot         -            ✓   -
        grape/grey_mould        -            ✓   -
        grape/flavescence_doree -            -   ✓
        grape/esca              -            -   ✓
        grape/confounding       -            -   ✓
  models:
    caption: Table 5, at 224 px, whose parameters appear to include ImageNet's 1,000-class head
    task_captions:
      detect: Table 6, fused and at 1,024 px
    tables:
    - text: |
        .                            parameters GMACs
        resnet18                     11.7       1.8
        resnet50                     25.6       4.1
        efficientnet_b0              5.3        0.4
        efficientnet_b3              12.2       1.02
        mobilenetv3_large_100        5.5        0.2
        convnext_tiny                28.6       4.5
        vit_small_patch16_224        22.1       4.3
        swin_tiny_patch4_window7_224 28.3       4.5
        deit_small_patch16_224       22.1       4.6
        mobilevit_s                  5.6        1.55
    - text: |
        .           parameters GFLOPs
        yolov8n     3.2        22.4
        yolo11n     2.6        17.0
        yolo26n     2.4        14.5
        yolo26s     9.5        54.6
        rfdetr-nano 30.5       193.2
  within:
    caption: Table 7, of its own recipe on the full datasets with all their classes
    task_captions:
      patches: Table 11, of its own recipe on the full datasets with all their classes
      detect: Table 12, of its own recipe on the full datasets with all their classes
    tables:
    - shares: true
      metric: accuracy
      text: |
        .                            gvlid  ngld   plantvillage pdr2018 gldd
        vit_small_patch16_224        0.8946 0.9976 1.0000       0.9950  1.0000
        resnet50                     0.8697 0.9976 1.0000       0.9950  1.0000
        resnet18                     0.8659 0.9976 0.9967       0.9975  1.0000
        efficientnet_b0              0.8736 0.9878 1.0000       0.9975  0.9875
        efficientnet_b3              0.8678 0.9951 0.9984       0.9975  1.0000
        mobilenetv3_large_100        0.8831 0.9976 1.0000       1.0000  0.9938
        convnext_tiny                0.8812 0.9976 1.0000       0.9975  0.9938
        swin_tiny_patch4_window7_224 0.8966 0.9976 0.9984       0.9975  1.0000
        mobilevit_s                  0.8889 0.9976 1.0000       0.9950  1.0000
        deit_small_patch16_224       0.8966 0.9976 0.9984       0.9975  1.0000
    - shares: true
      metric: accuracy
      text: |
        .                            gldd-augmented glhcd  new-plant-diseases gl-portugal
        vit_small_patch16_224        0.9997         0.8456 1.0000             0.9684
        resnet50                     0.9983         0.8404 1.0000             0.9583
        resnet18                     0.9983         0.8016 1.0000             0.9583
        efficientnet_b0              0.9994         0.8530 1.0000             0.9709
        efficientnet_b3              0.9989         0.8530 1.0000             0.9633
        mobilenetv3_large_100        0.9992         0.8452 1.0000             0.9646
        convnext_tiny                1.0000         0.8504 1.0000             0.9823
        swin_tiny_patch4_window7_224 0.9994         0.8523 1.0000             0.9836
        mobilevit_s                  0.9994         0.8452 1.0000             0.9722
        deit_small_patch16_224       0.9983         0.8445 1.0000             0.9697
    - shares: true
      metric: accuracy
      text: |
        .                            hermos
        resnet18                     0.8842
        resnet50                     0.8975
        efficientnet_b0              0.9015
        efficientnet_b3              0.8936
        mobilenetv3_large_100        0.9010
        convnext_tiny                0.8911
        vit_small_patch16_224        0.9054
        deit_small_patch16_224       0.9148
        swin_tiny_patch4_window7_224 0.9138
        mobilevit_s                  0.8837
    - shares: true
      text: |
        .           .              map50  map50_95
        yolov8n     grape-mildew   0.7358 0.4791
        yolo11n     grape-mildew   0.7340 0.4822
        yolo26n     grape-mildew   0.7363 0.4810
        yolo26s     grape-mildew   0.7551 0.4972
        rfdetr-nano grape-mildew   0.7853 0.5209
        yolov8n     ldd            0.4875 0.3082
        yolo11n     ldd            0.5238 0.3404
        yolo26n     ldd            0.5752 0.3785
        yolo26s     ldd            0.5939 0.4160
        rfdetr-nano ldd            0.6114 0.4273
        yolov8n     fd-confounders 0.4958 0.2647
        yolo11n     fd-confounders 0.5305 0.2837
        yolo26n     fd-confounders 0.5126 0.2714
        yolo26s     fd-confounders 0.5662 0.3109
        rfdetr-nano fd-confounders 0.5630 0.2935
  per_class:
    caption: Table 8, of its own recipe on the full datasets with all their classes
    tables:
    - shares: true
      text: |
        .     .                            .                  accuracy
        gvlid swin_tiny_patch4_window7_224 grape/healthy      1.0000
        gvlid swin_tiny_patch4_window7_224 grape/black_rot    1.0000
        gvlid swin_tiny_patch4_window7_224 grape/esca         0.7388
        gvlid swin_tiny_patch4_window7_224 grape/leaf_blight  0.8119
        glhcd efficientnet_b0              grape/healthy      0.9097
        glhcd efficientnet_b0              grape/black_rot    0.8870
        glhcd efficientnet_b0              grape/downy_mildew 0.8810
        glhcd efficientnet_b0              grape/brown_spot   0.7827
        glhcd efficientnet_b0              grape/mites        0.7944
  overlap:
    caption: Table 9
    tables:
    - text: |
        .            .                  exact
        plantvillage new-plant-diseases 4,062
        gldd         plantvillage       1,598
        gldd         new-plant-diseases 1,598
        pdr2018      plantvillage       89
        pdr2018      new-plant-diseases 89
        gldd         pdr2018            31
  cross:
    caption: Table 10, of four classes
    task_captions:
      detect: Table 13, of two classes
    tables:
    - model: swin_tiny_patch4_window7_224
      shares: true
      metric: accuracy
      text: |
        .                  gvlid  plantvillage pdr2018 gldd   gldd-augmented new-plant-diseases
        gvlid              0.8966 0.2902       0.3017  0.3250 0.2778         0.2731
        plantvillage       0.1667 0.9984       0.9975  1.0000 0.6532         1.0000
        pdr2018            0.1935 0.9902       0.9975  1.0000 0.5413         0.9945
        gldd               0.2222 0.9902       0.9900  1.0000 0.4224         0.9922
        gldd-augmented     0.3218 0.6098       0.5810  0.6812 0.9994         0.6842
        new-plant-diseases 0.2318 1.0000       0.9975  1.0000 0.6440         1.0000
    - model: yolo26s
      shares: true
      text: |
        .            .            map50  map50_95
        ldd          ldd          0.3710 0.2079
        ldd          grape-mildew 0.0010 0.0003
        grape-mildew grape-mildew 0.7551 0.4972
        grape-mildew ldd          0.0016 0.0008
    - text: |
        .            photos boxes
        ldd          77     727
        grape-mildew 347    4,840
