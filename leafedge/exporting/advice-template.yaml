# Local names and advice for a model's answers. Copy this file, fill it in, save it as UTF-8 and run:
#
#     leafedge export --target cpu --advice advice.yaml
#     leafedge predict BUNDLE leaf.jpg --lang en
#
# leafedge has no treatment advice of its own. What is safe, effective and legal differs from place
# to place, so have your agronomist write or check every line. Growers may act on it as it stands.
# Advice is shown only with answers that are `ok`. All text is shown as it is, never as HTML.

# The first level is a language code, such as en, sw, hi or pt-BR. A page shows the first language
# in this file when the browser asks for none of them.
en:
  # The second level is a label of the model. `export` lists the labels that you have left out.
  bean/rust:
    # What growers call it.
    name: Bean rust
    # What to do. Write it on indented lines below the bar, where # and : have no special meaning.
    advice: |

  # A name alone fits on one line.
  bean/healthy: Healthy bean

# Add a block like this one for each further language. A regional code such as en-KE takes
# whatever it leaves out from en.
#
# en-KE:
#   bean/rust:
#     advice: |
#       Your agronomist's words.
