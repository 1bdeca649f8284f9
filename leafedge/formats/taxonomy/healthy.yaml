# What people call the class of healthy leaves. Case, accents, spacing and punctuation are ignored.
# A class is healthy when it is one of `names`, beside nothing but `beside` words and crops' names.
# Any other word, such as "not", makes it a class of its own. Nothing that negates a name may go
# into `beside`, not even as a prefix: "a" would let "anormal" in.

names:
  English: [healthy, heathy, heathly, healty, helthy, health, normal, fresh, no disease, no diseases,
            not diseased, non diseased, disease free, without disease, uninfected, not infected]
  Spanish: [sano, sana, sanos, sanas, saludable, saludables, normales, sin enfermedad]
  Portuguese: [saudável, saudáveis, sadio, sadia, sadios, sadias, normais, sem doença]
  French: [sain, saine, sains, saines, normale, sans maladie, en bonne santé]
  Italian: [sani, sane]
  German: [gesund, gesunde, gesunder, gesundes]
  Dutch: [gezond, gezonde]
  Polish: [zdrowy, zdrowa, zdrowe]
  Russian: [здоровый, здоровая, здоровое, здоровые, норма]
  Turkish: [sağlıklı, saglikli]
  Arabic: [سليم, سليمة, صحي, صحية]
  Persian: [سالم]
  Hindi: [स्वस्थ]
  Bengali: [সুস্থ]
  Indonesian and Malay: [sehat, sihat]
  Vietnamese: [khỏe, khỏe mạnh, bình thường]
  Thai: [ปกติ, สุขภาพดี]
  Tagalog: [malusog]
  Swahili: [yenye afya, lenye afya]
  Chinese and Japanese: [健康, 健康的, 正常, 健全, 健康な]
  Korean: [건강, 건강한, 정상]

beside:
  leaf: [leaf, leaves, leafs, hoja, hojas, folha, folhas, feuille, feuilles, foglia, foglie, blatt,
         blätter, blad, liść, liście, лист, листья, yaprak, ورقة, أوراق, برگ, पत्ती, पत्ता, পাতা, daun,
         lá, ใบ, dahon, jani, majani, 叶, 叶片, 叶子, 葉, 葉片, 잎]
  plant: [plant, plants, planta, plantas, plante, plantes, pianta, pflanze, tanaman, de, del, du, di]
  Spanish crops: [aguacate, algodón, arroz, banano, café, cafeto, caña, chile, fresa, frijol, maíz,
                  manzana, manzano, naranja, papa, patata, pimiento, plátano, soja, tomate, trigo,
                  uva, vid, yuca]
  Portuguese crops: [algodão, batata, cafeeiro, feijão, laranja, mandioca, milho, tomateiro, videira]
  French crops: [banane, bananier, blé, caféier, haricot, manioc, pomme, pomme de terre, pommier,
                 riz, vigne]
  Italian crops: [mela, pomodoro, riso, vite]
  German crops: [apfel, kartoffel, rebe, tomaten, weizen]
  Indonesian crops: [cabai, jagung, kentang, kopi, padi, pisang, singkong, teh, tomat]
  Chinese crops: [番茄, 玉米, 水稻, 小麦, 苹果, 葡萄, 马铃薯, 大豆, 辣椒, 草莓, 柑橘, 黄瓜, 茶]
